package envelope

import (
	"strconv"
	"time"

	"github.com/kinespan/kinespan/internal/decimal"
	"github.com/kinespan/kinespan/internal/instant"
	"github.com/kinespan/kinespan/internal/jsontree"
)

// connectType is the part of a Kafka Connect schema that says how values are encoded. It is nil where they
// are as they seem.
type connectType struct {
	meaning meaning
	unit    instant.Unit
	scale   int
	fields  map[string]*connectType
	items   *connectType
}

type meaning uint8

const (
	container meaning = iota
	fixedDecimal
	variableDecimal
	timestamp
	timeOfDay
)

var logicalTypes = map[string]connectType{
	"org.apache.kafka.connect.data.Decimal":   {meaning: fixedDecimal},
	"io.debezium.data.VariableScaleDecimal":   {meaning: variableDecimal},
	"org.apache.kafka.connect.data.Date":      {meaning: timestamp, unit: instant.Days},
	"io.debezium.time.Date":                   {meaning: timestamp, unit: instant.Days},
	"org.apache.kafka.connect.data.Timestamp": {meaning: timestamp, unit: instant.Milliseconds},
	"io.debezium.time.Timestamp":              {meaning: timestamp, unit: instant.Milliseconds},
	"io.debezium.time.MicroTimestamp":         {meaning: timestamp, unit: instant.Microseconds},
	"io.debezium.time.NanoTimestamp":          {meaning: timestamp, unit: instant.Nanoseconds},
	"org.apache.kafka.connect.data.Time":      {meaning: timeOfDay, unit: instant.Milliseconds},
	"io.debezium.time.Time":                   {meaning: timeOfDay, unit: instant.Milliseconds},
	"io.debezium.time.MicroTime":              {meaning: timeOfDay, unit: instant.Microseconds},
	"io.debezium.time.NanoTime":               {meaning: timeOfDay, unit: instant.Nanoseconds},
}

func (t *connectType) field(name string) *connectType {
	if t == nil {
		return nil
	}
	return t.fields[name]
}

// schemaCache spares compiling the schema that every message of a table repeats.
type schemaCache struct {
	bySource map[string]*connectType
	size     int
}

func (c *schemaCache) compile(schema jsontree.Value) *connectType {
	const maxSize = 2 << 20
	if schema.Kind() != jsontree.Object {
		return nil
	}
	source := schema.Text()
	t, known := c.bySource[string(source)]
	if known {
		return t
	}
	if t = compileConnect(schema); len(source) <= maxSize {
		if c.size += len(source); c.bySource == nil || c.size > maxSize {
			c.bySource, c.size = map[string]*connectType{}, len(source)
		}
		c.bySource[string(source)] = t
	}
	return t
}

func compileConnect(schema jsontree.Value) *connectType {
	if schema == nil {
		return nil
	}
	if t, ok := logicalTypes[string(schema.Get("name").Text())]; ok {
		t.scale, _ = strconv.Atoi(string(schema.Get("parameters").Get("scale").Text()))
		return &t
	}
	t := &connectType{items: compileConnect(schema.Get("items")), fields: map[string]*connectType{}}
	for field := range schema.Get("fields").Children() {
		if encoded := compileConnect(field); encoded != nil {
			t.fields[string(field.Get("field").Text())] = encoded
		}
	}
	if t.items == nil && len(t.fields) == 0 {
		return nil
	}
	return t
}

// decodeConnect turns the encoded values in v into numbers and ISO 8601 text, in place.
func (d *Decoder) decodeConnect(t *connectType, v jsontree.Value) bool {
	switch kind := v.Kind(); {
	case t == nil:
	case t.meaning == container:
		for child := range v.Children() {
			childType := t.items
			if kind == jsontree.Object {
				childType = t.fields[string(child.Name())]
			}
			if !d.decodeConnect(childType, child) {
				return false
			}
		}
	case t.meaning == fixedDecimal && kind == jsontree.String:
		return d.decodeDecimal(v, v.Text(), t.scale)
	case t.meaning == variableDecimal && kind == jsontree.Object:
		scale, err := strconv.Atoi(string(v.Get("scale").Text()))
		return err == nil && d.decodeDecimal(v, v.Get("value").Text(), scale)
	case t.unit != 0 && kind == jsontree.Number:
		d.scratch = appendTemporal(d.scratch[:0], t, v.Text())
		v.Replace(jsontree.String, d.tree.Keep(d.scratch))
	}
	return true
}

func (d *Decoder) decodeDecimal(v jsontree.Value, encoded []byte, scale int) (ok bool) {
	d.scratch, ok = decimal.AppendUnscaled(d.scratch[:0], encoded, scale)
	v.Replace(jsontree.Number, d.tree.Keep(d.scratch))
	return ok
}

// appendTemporal spells a count as a date, a timestamp or a time of day. One outside the years 1 to 9999,
// as PostgreSQL's infinities are, becomes a word that fails only in a column that cannot hold it.
func appendTemporal(dst []byte, t *connectType, text []byte) []byte {
	count, _ := decimal.Parse(text)
	negative := count.Sign() < 0
	if negative && t.meaning == timeOfDay {
		count.Negate()
	}
	at, err := instant.FromCount(count, t.unit)
	if negative && (err != nil || t.meaning == timeOfDay) {
		dst = append(dst, '-')
	}
	switch {
	case err != nil:
		return append(dst, "infinity"...)
	case t.unit == instant.Days:
		return at.AppendFormat(dst, time.RFC3339)[:len(dst)+len(time.DateOnly)]
	case t.meaning == timestamp:
		return at.AppendFormat(dst, time.RFC3339Nano)
	}
	hours := at.Unix() / 3600 // MySQL's TIME goes beyond a day
	if hours < 10 {
		dst = append(dst, '0')
	}
	return at.AppendFormat(strconv.AppendInt(dst, hours, 10), ":04:05.999999999")
}
