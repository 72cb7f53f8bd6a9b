package envelope

import (
	"bytes"

	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/jsontree"
	"github.com/kinespan/kinespan/internal/version"
)

const (
	dmsRecord         = "a DMS record"
	beforeImagePrefix = "BI_"
	dmsTablePrefix    = "awsdms_"
)

var dmsOps = map[string]Op{"load": Snapshot, "insert": Insert, "update": Update, "delete": Delete}

func (d *Decoder) dms(e *Event) error {
	record := e.Value
	metadata := record.Get("metadata")
	operation := metadata.Get("operation")
	e.Table, e.Schema = textOf(metadata.Get("table-name")), textOf(metadata.Get("schema-name"))
	e.Value, e.Op, e.OwnPrefix = record.Get("data"), dmsOps[string(textOf(operation))], beforeImagePrefix
	switch {
	case len(e.Table) >= len(dmsTablePrefix) && bytes.EqualFold(e.Table[:len(dmsTablePrefix)], []byte(dmsTablePrefix)):
		return ErrControl
	case operation.Is("truncate-table"), operation.Is("truncate"):
		e.Op, e.Value = Truncate, emptyRow
		return nil
	case metadata.Get("record-type").Is("control"):
		return ErrControl
	case e.Op == "":
		return notA(dmsRecord, "its metadata.operation is not load, insert, update or delete")
	case e.Value.Kind() != jsontree.Object:
		return notA(dmsRecord, "it has no data object")
	}
	// A task writes a table's changes after its load, so the time of writing orders both.
	at, _, err := instant.Parse(metadata.Get("timestamp").Text())
	if err != nil {
		return notA(dmsRecord, "its metadata.timestamp is missing or is not a time")
	}
	d.version = version.End(version.AppendTime(d.version[:0], at), e.Op == Snapshot)
	e.Version, e.AbsentIsNull, e.OmitsLOBs = d.version, !hasNullOrEmpty(e.Value), true
	if e.Op == Update {
		e.Before = d.beforeImage(record, e.Value)
	}
	return nil
}

// hasNullOrEmpty reports whether a row proves that its endpoint has IncludeNullAndEmpty on. What such a row
// lacks was not sent, and is not null.
func hasNullOrEmpty(row jsontree.Value) bool {
	for field := range row.Children() {
		if (field.Kind() == jsontree.Null || field.Is("")) && !bytes.HasPrefix(field.Name(), []byte(beforeImagePrefix)) {
			return true
		}
	}
	return false
}

// beforeImage returns the object beside the data, whose name the task's owner chooses, or else the row's
// prefixed columns.
func (d *Decoder) beforeImage(record, row jsontree.Value) jsontree.Value {
	for field := range record.Children() {
		if name := string(field.Name()); field.Kind() == jsontree.Object && len(field) > 1 && name != "data" && name != "metadata" {
			return field
		}
	}
	opened := d.tree.Open(nil, jsontree.Object)
	for field := range row.Children() {
		if name, ok := bytes.CutPrefix(field.Name(), []byte(beforeImagePrefix)); ok {
			d.tree.Copy(name, field)
		}
	}
	if image := d.tree.Close(opened); len(image) > 1 {
		return image
	}
	return nil
}
