package reader

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/kpl"
	"github.com/kinespan/kinespan/internal/record"
	"github.com/kinespan/kinespan/ratelimit"
)

func perRecord(b *testing.B, records int) {
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
}

// BenchmarkPoll measures whole calls for pages of 300-byte records, all but the network.
func BenchmarkPoll(b *testing.B) {
	for _, records := range []int{1, 1000, 10000} {
		page := typicalPage(records, 300)
		b.Run(fmt.Sprint("reader/", records), func(b *testing.B) {
			r := newRig(b, 1)
			s := r.open()
			s.transports.calls = canned(page)
			p := poller{cursor: &cursor{Stream: s, sink: funcSink{}, retrier: s.running("")}, policy: ratelimit.None()(""), iterator: "i"}
			b.ReportAllocs()
			for b.Loop() {
				require.NoError(b, p.poll(b.Context()))
			}
			perRecord(b, records)
		})
		b.Run(fmt.Sprint("sdk/", records), func(b *testing.B) {
			client := newRig(b, 1).Client(func(o *kinesis.Options) { o.HTTPClient = canned(page) })
			b.ReportAllocs()
			for b.Loop() {
				_, err := client.GetRecords(b.Context(), &kinesis.GetRecordsInput{ShardIterator: new("i")})
				require.NoError(b, err)
			}
			perRecord(b, records)
		})
	}
}

// BenchmarkExpand measures aggregates of 300-byte members whose keys all differ.
func BenchmarkExpand(b *testing.B) {
	const members = 150
	var aggregate kpl.Aggregator
	for i := range members {
		aggregate.Add(kpl.Record{PartitionKey: fmt.Sprint("key-", i), Data: bytes.Repeat([]byte("x"), 300)})
	}
	records, e := []record.Record{{Data: aggregate.Bytes()}}, new(expander)
	b.ReportAllocs()
	for b.Loop() {
		e.expand(records, &Shard{})
	}
	perRecord(b, members)
}
