package put

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-faster/jx"

	"github.com/kinespan/kinespan/internal/jsontree"
)

// DynamoDB says that the input is a full export of a table, in DynamoDB JSON.
type DynamoDB struct {
	Export bool
	// AsOf is a time at which the export held every earlier change.
	AsOf time.Time
	// Table, if set, is named in each change, as it is in live ones.
	Table string
}

// snapshots turns exported items into changes of the dynamodb format.
type snapshots struct {
	text   []byte
	prefix int // the length of what comes before the item
}

func newSnapshots(o DynamoDB) (*snapshots, error) {
	switch {
	case !o.Export && (!o.AsOf.IsZero() || o.Table != ""):
		return nil, errors.New("--as-of and --dynamodb-table need --dynamodb-export")
	case !o.Export:
		return nil, nil
	case o.AsOf.IsZero():
		return nil, errors.New("--dynamodb-export needs --as-of, the time that the export shows")
	}
	w := jx.Writer{Buf: []byte(`{"eventName":"SNAPSHOT",`)}
	if o.Table != "" {
		w.FieldStart("tableName")
		w.Str(o.Table)
		w.Comma()
	}
	// Milliseconds are the coarser precision of live changes, so one just after AsOf does not seem earlier.
	text := fmt.Appendf(w.Buf, `"dynamodb":{"ApproximateCreationDateTime":%d,"NewImage":`, o.AsOf.UnixMilli())
	return &snapshots{text: text, prefix: len(text)}, nil
}

// change returns bytes that are valid until the next call.
func (s *snapshots) change(line jsontree.Value) ([]byte, error) {
	switch item := line.Get("Item"); {
	case item.Kind() == jsontree.Object:
		s.text = append(append(s.text[:s.prefix], item.Text()...), "}}"...)
		return s.text, nil
	case line.Get("Keys").Present():
		return nil, errors.New("it is from an incremental export; only a full export is a snapshot")
	default:
		return nil, errors.New(`it is not {"Item":{...}}: give the files in the export's data folder, not its manifests`)
	}
}
