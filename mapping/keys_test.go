package mapping_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kinespan/kinespan/internal/schema"
)

func TestSpellingsOfOneKey(t *testing.T) {
	for columnType, values := range map[string][]string{
		"INT64":      {`100`, `"0100"`, `1e2`},
		"NUMERIC":    {`1.5`, `1.50`, `"15e-1"`},
		"FLOAT64":    {`0`, `-0.0`},
		"TIMESTAMP":  {`"2024-05-01T10:00:00Z"`, `"2024-05-01T10:00:00.000Z"`, `"2024-05-01 12:00+02"`},
		"BYTES(MAX)": {`"+/8="`, `"-_8"`},
		"BOOL":       {`true`, `1`},
	} {
		plan := compile(t, into("T"), database(table("T", "K "+columnType+" key")))
		first := events(t, plan, `{"k":`+values[0]+`}`)[0]
		for _, v := range values[1:] {
			e := events(t, plan, `{"k":`+v+`}`)[0]
			assert.Equal(t, first.Rows(nil)[0].Key, e.Rows(nil)[0].Key, v)
			assert.Equal(t, first.SortKey(), e.SortKey(), v)
		}
	}
}

func TestStoredKeysKeepTheirMeaning(t *testing.T) {
	plan := compile(t, into("T"), database(table("T", "Other BOOL, S STRING(MAX) key, N INT64 key desc, D NUMERIC key, At TIMESTAMP key, Z BOOL key")))
	e := events(t, plan, `{"s":"a\u0000","n":1,"d":12.5,"at":"2024-05-01T10:00:00.5Z","z":null}`)[0]
	assert.Equal(t, "\x01a\x00\xff\x00\x01"+"\xfe\x7f\xff\xff\xff\xff\xff\xff\xfe"+"\x01\x02\x80\x00\x00\x02125\x00"+"\x012024-05-01T10:00:00500000000"+"\x00",
		string(e.Rows(nil)[0].Key))
}

func TestSortKeys(t *testing.T) {
	const yaml = `
- {table: P, when: has(data.p), columns: {Id: data.p}}
- {table: C, when: has(data.c), columns: {Id: data.c, N: "5"}}
- {table: Q, when: has(data.q), columns: {Id: data.q}}`
	sortKey := func(change func(p, c, q *schema.Table), data string) []byte {
		p, c, q := table("P", "Id INT64 key"), table("C", "Id INT64 key, N INT64 key"), table("Q", "Id INT64 key")
		c.Parent = p
		change(p, c, q)
		return events(t, compile(t, routes(yaml), database(p, c, q)), data)[0].SortKey()
	}
	plain := func(_, _, _ *schema.Table) {}
	parent := sortKey(plain, `{"p":1}`)
	assert.NotNil(t, parent)
	assert.Equal(t, parent, sortKey(plain, `{"c":1}`))
	assert.Equal(t, parent, sortKey(plain, `{"p":1,"c":1}`))
	assert.Negative(t, bytes.Compare(parent, sortKey(plain, `{"c":2}`)))
	assert.NotEqual(t, parent, sortKey(plain, `{"q":1}`))
	assert.Nil(t, sortKey(plain, `{"p":1,"c":2}`))
	assert.Nil(t, sortKey(plain, `{"p":1,"q":1}`))
	for name, change := range map[string]func(p, c, q *schema.Table){
		"references":       func(_, c, q *schema.Table) { c.References = []*schema.Table{q} },
		"is referenced":    func(_, c, q *schema.Table) { q.References = []*schema.Table{c} },
		"unique index":     func(_, c, _ *schema.Table) { c.Indexes = []schema.Index{{Unique: true}} },
		"default key":      func(_, c, _ *schema.Table) { c.Columns[1].HasDefault = true },
		"commit timestamp": func(_, c, _ *schema.Table) { c.Columns[1].CommitTimestamp = true },
	} {
		assert.Nil(t, sortKey(change, `{"p":1}`), name)
	}
}

func TestKeysThatSpannerMakes(t *testing.T) {
	s := database(table("D", "Id INT64 key default, V INT64"), table("C", "At TIMESTAMP key commit"), table("G", "Hash INT64 key generated, Id INT64 key"))
	assert.Nil(t, events(t, compile(t, into("D"), s), `{"v":1}`)[0].Rows(nil)[0].Key)
	assert.NotNil(t, events(t, compile(t, into("D"), s), `{"id":1}`)[0].Rows(nil)[0].Key)
	assert.Nil(t, events(t, compile(t, into("G"), s), `{"id":1}`)[0].Rows(nil)[0].Key)
	assert.Nil(t, events(t, compile(t, routes("{table: C, columns: {At: meta.commit_timestamp}}"), s), `{}`)[0].Rows(nil)[0].Key)
	expect(t, compile(t, routes("{table: D, version: data.v}"), s), `{"v":1}`, "unsupported: rows of D cannot have versions...")
}
