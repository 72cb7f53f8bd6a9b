package reader

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	fake "github.com/kinespan/kinespan/internal/fakekinesis"
)

// canned answers every call with one body.
type canned []byte

func (c canned) Do(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, ContentLength: int64(len(c)), Body: io.NopCloser(bytes.NewReader(c))}, nil
}

func decodeWithSDK(t interface{ Context() context.Context }, body []byte) (*kinesis.GetRecordsOutput, error) {
	client := fake.ClientFor("http://127.0.0.1", func(o *kinesis.Options) { o.HTTPClient = canned(body) })
	return client.GetRecords(t.Context(), &kinesis.GetRecordsInput{ShardIterator: aws.String("i")})
}

func TestDecodeAgreesWithTheSDK(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var millis []int64
		records := []any{}
		for i := range rapid.IntRange(0, 5).Draw(t, "records") {
			millis = append(millis, rapid.Int64Range(1e12, 4e12).Draw(t, "arrival"))
			spelling := rapid.SampledFrom([]string{"%.3f", "%.12E"}).Draw(t, "spelling")
			size := rapid.IntRange(0, 300).Draw(t, "size")
			records = append(records, map[string]any{
				"Data": rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "data"), "SequenceNumber": fmt.Sprint(i),
				"PartitionKey":                rapid.Ptr(rapid.String(), true).Draw(t, "key"),
				"ApproximateArrivalTimestamp": json.Number(fmt.Sprintf(spelling, float64(millis[i])/1000)),
				"EncryptionType":              "KMS", "Novelty": []any{map[string]int{"Data": 1}},
			})
		}
		body, err := json.MarshalIndent(map[string]any{
			"Records":            records,
			"MillisBehindLatest": rapid.Ptr(rapid.Int64Range(0, 1e11), true).Draw(t, "lag"),
			"NextShardIterator":  rapid.Ptr(rapid.String(), true).Draw(t, "iterator"),
			"ChildShards":        rapid.SampledFrom([][]map[string]string{nil, {}, {{"ShardId": "s"}}}).Draw(t, "children"),
		}, "", " ")
		require.NoError(t, err)
		if rapid.Bool().Draw(t, "escape slashes") {
			body = bytes.ReplaceAll(body, []byte("/"), []byte(`\/`))
		}
		want, err := decodeWithSDK(t, body)
		require.NoError(t, err)

		var got reply
		require.NoError(t, got.decode(body))
		require.Equal(t, aws.ToString(want.NextShardIterator), got.next)
		require.Equal(t, want.MillisBehindLatest != nil, got.hasLag)
		require.Equal(t, aws.ToInt64(want.MillisBehindLatest), got.lag.Milliseconds())
		require.Equal(t, len(want.ChildShards) > 0, got.children)
		require.Len(t, got.records, len(want.Records))
		for i, rec := range got.records {
			require.Equal(t, string(want.Records[i].Data), string(rec.Data))
			require.Equal(t, *want.Records[i].SequenceNumber, string(rec.Sequence))
			require.Equal(t, aws.ToString(want.Records[i].PartitionKey), string(rec.PartitionKey))
			require.WithinDuration(t, *want.Records[i].ApproximateArrivalTimestamp, rec.Arrival, time.Millisecond)
			require.Equal(t, millis[i], rec.Arrival.UnixMilli())
		}
	})
}

// typicalPage is spelled as Kinesis spells it.
func typicalPage(records, size int) []byte {
	data := base64.StdEncoding.EncodeToString([]byte(strings.Repeat(`{"id":12345}`, size)[:size]))
	page := []byte(`{"MillisBehindLatest":12,"NextShardIterator":"AAAA","Records":[`)
	for i := range records {
		page = fmt.Appendf(page, `{"ApproximateArrivalTimestamp":1.772366%06dE9,"Data":%q,"PartitionKey":"key-%d",`+
			`"SequenceNumber":"496%053d"},`, i, data, i, i)
	}
	return append(page[:len(page)-1], "]}"...)
}

func TestEveryCutOffReplyIsRefused(t *testing.T) {
	page := typicalPage(2, 50)
	for n := range page {
		require.ErrorIs(t, new(reply).decode(bytes.Clone(page[:n])), errIncomplete, "%d bytes", n)
	}
	for _, body := range []string{`{}`, `{"Records":[{"Data":""}]}`, `{"Records":[{"SequenceNumber":"1","Data":"!"}]}`} {
		require.ErrorIs(t, new(reply).decode([]byte(body)), errIncomplete, body)
	}
}

func TestDecodeAllocatesNothingPerRecord(t *testing.T) {
	page := typicalPage(1000, 300)
	body, r := bytes.Clone(page), new(reply)
	assert.Less(t, testing.AllocsPerRun(3, func() {
		copy(body, page)
		r.records = r.records[:0]
		require.NoError(t, r.decode(body))
	}), 100.0)
}

// FuzzDecode checks that no body panics the decoder, and that data of any length survives decoding in place.
func FuzzDecode(f *testing.F) {
	f.Add(typicalPage(2, 100))
	f.Add([]byte(`{"Records":[{"Data":"\/w==","SequenceNumber":"1","PartitionKey":null}],"ChildShards":[{}]}`))
	f.Fuzz(func(t *testing.T, input []byte) {
		_ = new(reply).decode(bytes.Clone(input))

		var r reply
		require.NoError(t, r.decode(fmt.Appendf(nil, `{"Records":[{"PartitionKey":"k","Data":%q,"SequenceNumber":"1"}]}`,
			base64.StdEncoding.EncodeToString(input))))
		rec := r.records[0]
		require.Equal(t, "k"+string(input)+"1", string(rec.PartitionKey)+string(rec.Data)+string(rec.Sequence))
	})
}
