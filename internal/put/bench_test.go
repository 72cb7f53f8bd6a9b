package put

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/internal/put/measure"
)

func BenchmarkPut(b *testing.B) {
	server, err := fakekinesis.Start(fakekinesis.Options{TLS: true, NoWriteQuotas: true})
	require.NoError(b, err)
	defer server.Close()
	for _, records := range measure.Sizes {
		var text strings.Builder
		for i := range records {
			fmt.Fprintf(&text, `{"Id":%d,"Customer":"customer-%d","Total":"%d.25","Paid":true,"PlacedAt":"2024-05-01T10:00:00.123456Z"}`+"\n", i, i%9973, i%1000)
		}
		args := []string{"put", "--partition-key", "data.Id", writeFile(b, "orders.jsonl", text.String())}
		for _, flag := range []string{"--aggregate=false", "--aggregate=true"} {
			b.Run(fmt.Sprint(records, "/", flag[2:]), func(b *testing.B) {
				f := &fixture{stream: server.CreateStream("s", 16)}
				measure.Command(b, records, append(server.Env(), "KINESIS_STREAM=s"), slices.Concat(args, []string{flag}), nil, func() {
					require.Equal(b, records, len(f.records()))
					f.stream = server.CreateStream("s", 16)
				})
			})
		}
	}
}
