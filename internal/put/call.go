package put

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const callTimeout = 30 * time.Second

// call is one PutRecords and its outcome.
type call struct {
	request        []types.PutRecordsRequestEntry
	entries        []entry
	parts          []part
	records, bytes int

	// results has one for each entry, unless the whole call failed.
	results []types.PutRecordsResultEntry
	// err is why the call, or else an entry, failed. After a fatal one no retry can succeed. With an
	// unknown outcome, any entry may have been stored.
	err                       error
	throttled, fatal, unknown bool
}

func newCall(entries int) *call {
	return &call{
		request: make([]types.PutRecordsRequestEntry, 0, entries),
		entries: make([]entry, 0, entries), parts: make([]part, 0, entries),
	}
}

func (c *call) add(e entry, request types.PutRecordsRequestEntry) {
	c.entries, c.request = append(c.entries, e), append(c.request, request)
	c.bytes += len(request.Data) + len(*request.PartitionKey)
	for _, p := range e.parts {
		c.records += p.records
	}
}

// shard returns where an entry was stored, or "" if it was not.
func (c *call) shard(entry int) string {
	if c.results == nil || aws.ToString(c.results[entry].ErrorCode) != "" {
		return ""
	}
	return aws.ToString(c.results[entry].ShardId)
}

// send makes a single attempt. The SDK's own retries would hide that an entry may have been stored twice.
func (c *call) send(ctx context.Context, to *stream) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	in := &kinesis.PutRecordsInput{StreamName: to.name, StreamARN: to.arn, Records: c.request}
	out, err := to.client.PutRecords(ctx, in, func(o *kinesis.Options) { o.Retryer, o.RetryMaxAttempts = aws.NopRetryer{}, 0 })
	switch {
	case err != nil:
		c.failed(err)
	case len(out.Records) != len(c.request):
		c.failed(errors.New("the reply to PutRecords is incomplete"))
	default:
		c.results = out.Records
		for i, result := range c.results {
			if c.shard(i) == "" && (c.err == nil || c.throttled) {
				code := aws.ToString(result.ErrorCode)
				c.err, c.throttled = errors.New(cmp.Or(code, "a record was not stored")), isThrottle(code)
			}
		}
	}
}

func (c *call) failed(err error) {
	code, status := "", 0
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		code = api.ErrorCode()
	}
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status = reply.HTTPStatusCode()
	}
	network, _ := errors.AsType[*net.OpError](err)
	refused := status >= http.StatusBadRequest && status < http.StatusInternalServerError
	// Expired credentials renew themselves, and the SDK corrects for a wrong clock.
	passing := status == http.StatusRequestTimeout || strings.HasPrefix(code, "ExpiredToken") || strings.HasPrefix(code, "Request")
	c.err, c.throttled = err, isThrottle(code) || status == http.StatusTooManyRequests
	c.fatal = refused && !c.throttled && !passing
	c.unknown = !refused && (network == nil || network.Op != "dial")
	if c.fatal && strings.Contains(code, "AccessDenied") {
		c.err = fmt.Errorf("%w; allow kinesis:PutRecords on the stream, and kms:GenerateDataKey on its key", err)
	}
}

func isThrottle(code string) bool {
	_, ok := retry.DefaultThrottleErrorCodes[code]
	return ok || code == "KMSThrottlingException"
}
