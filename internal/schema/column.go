package schema

import (
	"strconv"
	"strings"
)

// Column is a column of a table.
type Column struct {
	Name string
	Type
	Nullable bool
	// HasDefault says that Spanner fills the column when a new row omits it: a default or an identity.
	HasDefault bool
	// Generated columns cannot be written.
	Generated bool
	// CommitTimestamp says that the column accepts the commit's timestamp.
	CommitTimestamp bool
	// Position is the column's index in its table's Columns. [New] fills it in.
	Position int
}

// Type is the type of a column.
type Type struct {
	// Kind is that of the column, or of its elements if Array is set.
	Kind  Kind
	Array bool
	// Length is the most characters of a String, or bytes of Bytes. It is 0 for MAX.
	Length int
	// Declared is the type as the schema spells it.
	Declared string
}

// Kind is a scalar type, named as in GoogleSQL.
type Kind uint8

// The kinds. A protocol buffer is Bytes and an enumeration is Int64, as on the wire.
const (
	Other Kind = iota // a type that cannot be written, such as TOKENLIST
	Bool
	Int64
	Float32
	Float64
	Numeric
	String
	Bytes
	Date
	Timestamp
	JSON
	UUID
)

var kinds = map[string]Kind{
	"bool": Bool, "boolean": Bool,
	"int64": Int64, "bigint": Int64, "enum": Int64,
	"float32": Float32, "real": Float32,
	"float64": Float64, "double precision": Float64,
	"numeric": Numeric,
	"string":  String, "character varying": String, "text": String,
	"bytes": Bytes, "bytea": Bytes, "proto": Bytes,
	"date":      Date,
	"timestamp": Timestamp, "timestamp with time zone": Timestamp, pgCommitTimestamp: Timestamp,
	"json": JSON, "jsonb": JSON,
	"uuid": UUID,
}

const pgCommitTimestamp = "spanner.commit_timestamp"

// ParseType reads a type of either dialect as INFORMATION_SCHEMA spells it, such as ARRAY<STRING(5)> or
// character varying(5)[].
func ParseType(declared string) Type {
	t := Type{Declared: declared}
	name := strings.ToLower(declared)
	if element, ok := strings.CutPrefix(name, "array<"); ok {
		name, t.Array = element, true
	} else {
		name, _, t.Array = strings.Cut(name, "[]")
	}
	var rest string
	if end := strings.IndexAny(name, "(<>"); end >= 0 {
		name, rest = name[:end], name[end:]
	}
	t.Kind = kinds[name]
	if length, ok := strings.CutPrefix(rest, "("); ok && (t.Kind == String || t.Kind == Bytes) {
		length, _, _ = strings.Cut(length, ")")
		t.Length, _ = strconv.Atoi(length) // MAX leaves 0
	}
	return t
}
