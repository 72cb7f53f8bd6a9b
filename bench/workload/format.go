package workload

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strconv"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/kinespan/kinespan/internal/kpl"
)

// Format is how events are put in records.
type Format int

// The formats. KPL is JSON in aggregates.
const (
	JSON Format = iota
	KPL
	Raw
	CloudWatch
	DynamoDB
	DMS
	Debezium
)

// PerRecord returns the number of events in each record.
func (s Shape) PerRecord() int {
	if s.Format == KPL || s.Format == CloudWatch {
		return 100
	}
	return 1
}

// InputBytes returns the size of a record, unpacked if it is compressed.
func (s Shape) InputBytes(record []byte) int {
	if s.Format == CloudWatch {
		return int(binary.LittleEndian.Uint32(record[len(record)-4:])) // gzip ends with it
	}
	return len(record)
}

// AppendRecord appends the record whose events have the serial numbers first, first+step and so on.
func (w *Workload) AppendRecord(b []byte, first, step int) []byte {
	const epochMillis = 1_700_000_000_000
	switch w.Format {
	case KPL:
		var aggregate kpl.Aggregator
		for i := range w.PerRecord() {
			serial := first + i*step
			aggregate.Add(kpl.Record{PartitionKey: w.PartitionKey(serial), Data: w.appendRow(b, serial)[len(b):]})
		}
		return append(b, aggregate.Bytes()...)
	case Raw:
		return w.appendValue(b, len(w.columns)-1, first)
	case CloudWatch:
		text := []byte(`{"messageType":"DATA_MESSAGE","owner":"111122223333","logGroup":"/shop","logStream":"web","subscriptionFilters":["all"],"logEvents":[`)
		for i := range w.PerRecord() {
			serial := first + i*step
			text = fmt.Appendf(text, `{"id":"37%054d","timestamp":%d,"message":"%s"},`, serial, serial, w.appendValue(nil, len(w.columns)-1, serial))
		}
		return appendGzip(b, append(text[:len(text)-1], "]}"...))
	case DynamoDB:
		b = fmt.Appendf(b, `{"awsRegion":"us-east-1","eventID":"%036d","eventName":"INSERT","recordFormat":"application/json","tableName":%q,`+
			`"eventSource":"aws:dynamodb","dynamodb":{"ApproximateCreationDateTime":%d,"Keys":{"id":{"S":%q}},"NewImage":`,
			first, Table, epochMillis+first, w.PartitionKey(first))
		return append(w.appendRow(b, first), `,"SizeBytes":300}}`...)
	case DMS:
		return fmt.Appendf(w.appendRow(append(b, `{"data":`...), first), `,"metadata":{"timestamp":"2024-05-01T10:00:00.%06dZ","record-type":"data",`+
			`"operation":"insert","partition-key-type":"primary-key","schema-name":"shop","table-name":%q}}`, first%1e6, Table)
	case Debezium:
		return fmt.Appendf(w.appendRow(append(b, `{"before":null,"after":`...), first), `,"source":{"connector":"postgresql","name":"shop",`+
			`"ts_ms":%d,"snapshot":"false","db":"shop","schema":"public","table":%q,"txId":%d,"lsn":%[3]d},"op":"c","ts_ms":%[1]d}`,
			epochMillis+first, Table, 1+first)
	default:
		return w.appendRow(b, first)
	}
}

var attributeTypes = map[string]string{typeString: "S", typeTimestamp: "S", typeInt: "N", typeFloat: "N", typeBool: "BOOL"}

// appendRow appends an event's row as a JSON object.
func (w *Workload) appendRow(b []byte, serial int) []byte {
	separator := byte('{')
	for i := range w.columns {
		if !w.has(i, serial) {
			continue
		}
		c := &w.columns[i]
		b = append(append(append(b, separator, '"'), c.Name...), `":`...)
		separator = ','
		quoted := c.Type == typeString || c.Type == typeTimestamp
		if w.Format == DynamoDB {
			b, quoted = append(strconv.AppendQuote(append(b, '{'), attributeTypes[c.Type]), ':'), c.Type != typeBool
		}
		switch {
		case c.Type == typeFloat && w.bad(serial):
			b = append(b, `"unknown"`...)
		case quoted:
			b = append(w.appendValue(append(b, '"'), i, serial), '"')
		default:
			b = w.appendValue(b, i, serial)
		}
		if w.Format == DynamoDB {
			b = append(b, '}')
		}
	}
	return append(b, '}')
}

var compressors = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

func appendGzip(b, text []byte) []byte {
	out := bytes.NewBuffer(b)
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(out)
	_, _ = compressor.Write(text) // a buffer takes everything
	_ = compressor.Close()
	return out.Bytes()
}
