package envelope

import (
	"bytes"
	"encoding/base64"
	"strconv"

	"github.com/kinespan/kinespan/internal/decimal"
	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/version"
)

const (
	debeziumChange = "a Debezium change"
	unavailable    = "__debezium_unavailable_value"
)

var (
	debeziumOps       = map[string]Op{"c": Insert, "r": Snapshot, "u": Update, "d": Delete}
	unavailableBase64 = base64.StdEncoding.EncodeToString([]byte(unavailable))
)

func (d *Decoder) debezium(e *Event) (err error) {
	message := e.Value
	var schema jsontree.Value
	if payload := message.Get("payload"); payload != nil {
		if s := message.Get("schema"); s != nil && message.Len() == 2 || message.Len() == 1 {
			message, schema = payload, s
		}
	}
	var rowSchema *connectType
	switch {
	case message.Kind() == jsontree.Null:
		return ErrEmpty
	case message.Kind() != jsontree.Object:
		return notA(debeziumChange, "its payload is not an object")
	case isEnvelope(message):
		if err := d.openEnvelope(e, message); err != nil {
			return err
		}
		rowSchema = d.schemas.compile(schema).field("after")
	case isHousekeeping(message):
		return ErrControl
	default:
		openFlattened(e, message)
		rowSchema = d.schemas.compile(schema)
	}
	for _, row := range [...]jsontree.Value{e.Value, e.Before} {
		markUnavailable(row)
		if !d.decodeConnect(rowSchema, row) {
			return notA(debeziumChange, "a value does not have the type that its schema gives it")
		}
	}
	return nil
}

// isEnvelope tells a change's envelope from a flattened row that happens to have a column named op.
func isEnvelope(message jsontree.Value) bool {
	return message.Get("op") != nil &&
		(message.Get("after") != nil || message.Get("before") != nil || message.Get("source").Kind() == jsontree.Object)
}

// isHousekeeping recognises heartbeats, schema changes and transaction markers.
func isHousekeeping(message jsontree.Value) bool {
	status := message.Get("status")
	return message.Get("ts_ms") != nil && message.Len() == 1 ||
		message.Get("source").Kind() == jsontree.Object && (message.Get("ddl") != nil || message.Get("tableChanges") != nil) ||
		(status.Is("BEGIN") || status.Is("END")) && (message.Get("event_count") != nil || message.Get("data_collections") != nil)
}

func (d *Decoder) openEnvelope(e *Event, message jsontree.Value) (err error) {
	op, source := message.Get("op"), message.Get("source")
	e.Op, e.Value, e.Table = debeziumOps[string(textOf(op))], message.Get("after"), textOf(source.Get("table"))
	if e.Schema = textOf(source.Get("schema")); e.Schema == nil {
		e.Schema = textOf(source.Get("db"))
	}
	switch before := message.Get("before"); {
	case op.Is("t"):
		e.Op, e.Value = Truncate, emptyRow
		return nil
	case op.Is("m"):
		return ErrControl
	case e.Op == "":
		return notA(debeziumChange, "its op is not c, r, u, d, t or m")
	case e.Op == Delete:
		e.Value = before
	case e.Op == Update && before.Kind() == jsontree.Object:
		e.Before = before
	}
	if e.Value.Kind() != jsontree.Object {
		return notA(debeziumChange, "it has no `after` object, or no `before` object for a delete")
	}
	if emitted := millis(message.Get("ts_ms")); emitted > 0 {
		e.Clocks = version.Clocks{Changed: millis(source.Get("ts_ms")), Emitted: emitted, Snapshot: e.Op == Snapshot}
	}
	if source.Get("snapshot").Is("incremental") {
		return nil // such a row has no position, so its clocks alone place it
	}
	if d.version, err = d.appendPosition(d.version[:0], source); err != nil {
		return notA(debeziumChange, "its source has a position that cannot be read")
	}
	if len(d.version) > 0 || e.Op == Snapshot { // with no position, a snapshot is older than every change
		d.version = version.End(d.version, e.Op == Snapshot)
		e.Version = d.version
	}
	return nil
}

// millis returns a whole number, or 0 for any other value.
func millis(v jsontree.Value) int64 {
	count, _ := decimal.Parse(v.Text())
	if n, ok := count.Int64(); ok {
		return n
	}
	return 0
}

// openFlattened reads a row that the ExtractNewRecordState transformation has taken out of its envelope.
func openFlattened(e *Event, row jsontree.Value) {
	e.Value, e.OwnPrefix = row, "__"
	if e.Table = textOf(row.Get("__table")); e.Table == nil {
		e.Table = textOf(row.Get("__source_table"))
	}
	if e.Op = debeziumOps[string(textOf(row.Get("__op")))]; e.Op == "" {
		e.Op = Update
	}
	if string(row.Get("__deleted").Text()) == "true" {
		e.Op = Delete
	}
}

// appendPosition appends a change's place in its database's log, if it has one.
func (d *Decoder) appendPosition(dst []byte, source jsontree.Value) (_ []byte, err error) {
	var parts [3]jsontree.Value
	if lsn := source.Get("lsn"); lsn != nil { // PostgreSQL
		parts[0], parts[1] = d.laterOfLastCommit(lsn, source.Get("sequence")), lsn
	} else if file := source.Get("file"); file != nil { // MySQL, MariaDB
		parts = [...]jsontree.Value{file, source.Get("pos"), source.Get("row")}
	} else if commit := source.Get("commit_lsn"); commit != nil { // SQL Server, Db2
		parts = [...]jsontree.Value{commit, source.Get("change_lsn"), source.Get("event_serial_no")}
	} else if scn := source.Get("scn"); scn != nil { // Oracle
		if parts[0], parts[1] = source.Get("commit_scn"), scn; !parts[0].Present() {
			parts[0] = scn
		}
	} else {
		return appendSourceTime(dst, source)
	}
	if !parts[0].Present() || parts[0].Is("") {
		return dst, nil
	}
	for _, part := range parts {
		if dst, err = version.Append(dst, part, 0); err != nil {
			break
		}
	}
	return dst, err
}

// laterOfLastCommit returns lsn or, if that is later, the commit before the change's own, which sequence
// gives as "[\"commit\",\"lsn\"]". A transaction that was open during the snapshot has changes whose lsn is
// below the snapshot's, although they are newer.
func (d *Decoder) laterOfLastCommit(lsn, sequence jsontree.Value) jsontree.Value {
	first, _, _ := bytes.Cut(sequence.Text(), []byte(","))
	first = bytes.Trim(first, `[" `)
	commit, ok := decimal.Parse(first)
	if own, known := decimal.Parse(lsn.Text()); ok && known && commit.Compare(&own) > 0 {
		return d.tree.Add(nil, jsontree.Number, first)
	}
	return lsn
}

func appendSourceTime(dst []byte, source jsontree.Value) ([]byte, error) {
	for i, name := range [...]string{"ts_ns", "ts_us", "ts_ms"} {
		if count := source.Get(name); count.Present() {
			return version.Append(dst, count, instant.Nanoseconds-instant.Unit(i))
		}
	}
	return dst, nil
}

// markUnavailable finds the placeholder for an unchanged large column, in each form that a column's type
// gives it.
func markUnavailable(row jsontree.Value) {
	for field := range row.Children() {
		if isPlaceholder(field) {
			field.Replace(jsontree.Unavailable, nil)
		}
	}
}

func isPlaceholder(v jsontree.Value) bool {
	const (
		hstore = `{"` + unavailable + `":"` + unavailable + `"}`
		uuid   = "b68a35a7-17ad-35b3-af2a-ae46edb4545a" // the name-based UUID of the placeholder
	)
	switch {
	case v.Kind() == jsontree.String:
		return v.Is(unavailable) || v.Is(unavailableBase64) || v.Is(hstore)
	case v.Kind() == jsontree.Object:
		return v.Get(unavailable) != nil
	case v.Kind() != jsontree.Array:
		return false
	case len(v) == 2:
		return isPlaceholder(v[1:]) || v[1:].Is(uuid)
	case len(v) != 1+len(unavailable):
		return false
	}
	for i := range len(unavailable) { // an array of integers spells it out
		if n, _ := strconv.Atoi(string(v[1+i:].Text())); n != int(unavailable[i]) {
			return false
		}
	}
	return true
}
