package mapping_test

import (
	"encoding/hex"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/mapping"
	"github.com/kinespan/kinespan/settings"
)

func TestStoredEntriesKeepTheirMeaning(t *testing.T) {
	plan := compile(t, in(settings.DMS, "{by_name: true, columns: {Doc: {absent: keep}}}"), items(""))
	merge := func(data string, stored []byte) mapping.Merged {
		merged, err := events(t, plan, dms("update", data, ""))[0].Rows(nil)[0].Merge(stored)
		require.Nil(t, err)
		return merged
	}
	const pinned = "ff020000001c0580000000663212a0075bca00015e237e06048641fd641000000000"
	first := merge(`{"id":1,"name":"a"}`, nil)
	assert.Equal(t, pinned, hex.EncodeToString(first.Stored))
	assert.True(t, first.Lasting)

	cleared := merge(`{"id":1}`, first.Stored)
	untouched := merge(`{"id":1}`, cleared.Stored)
	assert.Equal(t, []string{`upsert Items Id="1" Name=null`, `upsert Items Id="1"`},
		showRows(t, *cleared.Row, *untouched.Row))
}

func TestAnAbsentColumnWithADefaultIsNotGuessed(t *testing.T) {
	s, item := items(", Seen TIMESTAMP default"), dynamoDB("INSERT", 1, `"NewImage":{"id":{"N":"1"}}`)
	expect(t, compile(t, in(settings.DynamoDB, ""), s), item, "missing_value: the change lacks column Items.Seen (TIMESTAMP), which has a default...")
	for answer, want := range map[string]string{"keep": "", "null": " Seen=null"} {
		plan := compile(t, in(settings.DynamoDB, "{by_name: true, columns: {Seen: {absent: "+answer+"}}}"), s)
		expect(t, plan, item, `upsert Items Id="1" Name=null Doc=null`+want)
	}
}

func TestDMSBytes(t *testing.T) {
	for _, c := range [][3]string{
		{"", "0x686921", `upsert Items Id="1" Name=null Raw="aGkh"`},
		{"", "aGkh", `upsert Items Id="1" Name=null Raw="aGkh"`},
		{"", "", `upsert Items Id="1" Name=null Raw=""`},
		{"", "6869", `bad_value: field "raw" does not fit column Items.Raw (BYTES(MAX)): it could be hexadecimal or base64...`},
		{"bytes: hex", "6869", `upsert Items Id="1" Name=null Raw="aGk="`},
		{"bytes: hex", "aGkh", `bad_value: field "raw" does not fit column Items.Raw (BYTES(MAX)): it is not hexadecimal`},
		{"bytes: base64", "6869", `upsert Items Id="1" Name=null Raw="6869"`},
	} {
		plan := compile(t, in(settings.DMS, c[0]), items(", Raw BYTES(MAX)"))
		expect(t, plan, dms("insert", `{"id":1,"name":null,"raw":"`+c[1]+`"}`, ""), c[2])
	}
}

func TestSlipsAreNamed(t *testing.T) {
	for _, data := range []string{`{"id": 1, "doc": NaN}`, `{"id":1,"doc":[1,-Infinity]}`} {
		expect(t, compile(t, into("Items"), items("")), data, "undecodable: the event is not valid JSON: NaN and Infinity need quotes")
	}
	for name, want := range map[string]string{"2024-05-01": "would be a subtraction", "data.größe": `data["größe"]`} {
		_, err := mapping.Compile(routes("{table: Items, columns: {Id: data.id, Name: "+name+"}}"), items(""))
		assert.ErrorContains(t, err, want)
	}
}
