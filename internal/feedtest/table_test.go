package feedtest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/spannertest"
)

// table is what table T should hold in the end. Its columns and their types follow from its values.
type table struct {
	key   string
	types map[string]string
	rows  map[string]object
}

// day is the value of a DATE column.
type day time.Time

func newTable() *table { return &table{"id", map[string]string{}, map[string]object{}} }

var fitsNumeric = regexp.MustCompile(`^-?\d{1,29}(\.\d{1,9}0*)?$`)

// The types that a column of numbers can need, narrowest first.
var numberTypes = []string{"", "INT64", "NUMERIC", "FLOAT64", "STRING(MAX)"}

func typeOf(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case json.Number:
		if _, err := v.Int64(); err == nil {
			return "INT64"
		} else if fitsNumeric.MatchString(string(v)) {
			return "NUMERIC"
		} else if len(v) < 25 {
			return "FLOAT64"
		}
		return "STRING(MAX)"
	case string:
		return "STRING(MAX)"
	case bool:
		return "BOOL"
	case []byte:
		return "BYTES(MAX)"
	case time.Time:
		return "TIMESTAMP"
	case day:
		return "DATE"
	}
	return "JSON"
}

func (e *table) put(row object) {
	for name, v := range row {
		if kind := typeOf(v); e.types[name] == "" || slices.Index(numberTypes, kind) > slices.Index(numberTypes, e.types[name]) {
			e.types[name] = kind
		}
	}
	e.rows[fmt.Sprint(row[e.key])] = row
}

func (e *table) remove(row object) { delete(e.rows, fmt.Sprint(row[e.key])) }

func column(field string) string {
	return "`" + strings.ReplaceAll(strings.TrimPrefix(field, "_"), "-", "_") + "`"
}

func (e *table) fields() []string { return slices.Sorted(maps.Keys(e.types)) }

func (e *table) ddl() string {
	var columns []string
	for _, field := range e.fields() {
		kind := e.types[field]
		if kind == "" {
			kind = "STRING(MAX)"
		}
		columns = append(columns, column(field)+" "+kind)
	}
	return fmt.Sprintf("CREATE TABLE T (%s) PRIMARY KEY (%s)", strings.Join(columns, ", "), column(e.key))
}

// requireIn compares every cell.
func (e *table) requireIn(t *testing.T, db *spannertest.DB) {
	fields, rows := e.fields(), db.Rows("SELECT * FROM T")
	require.NotEmpty(t, rows)
	require.Len(t, rows, len(e.rows))
	for _, row := range rows {
		key := fmt.Sprint(row[slices.Index(fields, e.key)])
		require.Contains(t, e.rows, key)
		for i, field := range fields {
			if want := e.rows[key][field]; e.types[field] == "JSON" && want != nil {
				require.JSONEq(t, text(want), row[i].(string), "%s of %s", field, key)
			} else {
				require.Equal(t, onTheWire(want, e.types[field]), row[i], "%s of %s", field, key)
			}
		}
	}
}

func onTheWire(v any, kind string) any {
	switch v := v.(type) {
	case json.Number:
		switch kind {
		case "FLOAT64":
			f, _ := v.Float64()
			return f
		case "NUMERIC":
			exact, _ := new(big.Rat).SetString(string(v))
			places, _ := exact.FloatPrec()
			return exact.FloatString(places)
		}
		return string(v)
	case []byte:
		return base64.StdEncoding.EncodeToString(v)
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano)
	case day:
		return time.Time(v).UTC().Format(time.DateOnly)
	}
	return v
}

func fromBase64(v any) []byte {
	raw, err := base64.StdEncoding.DecodeString(v.(string))
	if err != nil {
		panic(err)
	}
	return raw
}
