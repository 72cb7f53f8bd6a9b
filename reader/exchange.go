package reader

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/klauspost/compress/gzip"
)

// exchange is one call whose reply the reader decodes itself. The SDK signs and sends the request and
// turns refusals into errors; on success the exchange takes the body from it, unread.
//
// It is cancelled when Kinesis keeps it waiting. Time spent on anything else does not count.
type exchange struct {
	smithyhttp.ClientProtocol

	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	patience time.Duration // what is left for the next reads
	stall    time.Duration
	progress int

	body    io.ReadCloser
	length  int64
	gzipped bool
}

// minProgress is what must arrive within each stall deadline, so that a trickle cannot hold budget for ever.
const minProgress = 32 << 10

func (s *Stream) newExchange(ctx context.Context) *exchange {
	x := &exchange{stall: s.timing.stall, patience: s.timing.stall, body: http.NoBody}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.watchdog = time.AfterFunc(s.timing.call, func() { x.cancel(errStalled) })
	return x
}

// intercept is the option that puts the exchange in the SDK's path.
func (x *exchange) intercept(o *kinesis.Options) { x.ClientProtocol, o.Protocol = o.Protocol, x }

func (x *exchange) DeserializeResponse(ctx context.Context, schema *smithy.OperationSchema,
	types *smithy.TypeRegistry, reply *smithyhttp.Response, out smithy.Deserializable,
) error {
	if reply.StatusCode != http.StatusOK {
		return x.ClientProtocol.DeserializeResponse(ctx, schema, types, reply, out)
	}
	x.watchdog.Stop()
	x.body, x.length, x.gzipped = reply.Body, reply.ContentLength, reply.Header.Get("Content-Encoding") == "gzip"
	reply.Body = http.NoBody
	return nil
}

// HasInitialEventMessage and DeserializeEventMessage show the SDK a subscription that ends at once.
func (*exchange) HasInitialEventMessage() bool { return false }

func (*exchange) DeserializeEventMessage(*smithy.Schema, *smithy.TypeRegistry, io.Reader) (smithy.Deserializable, error) {
	return nil, io.EOF
}

// expect allows the next reads so much time to make progress.
func (x *exchange) expect(within time.Duration) { x.patience, x.progress = within, 0 }

func (x *exchange) Read(p []byte) (int, error) {
	began := time.Now()
	x.watchdog.Reset(x.patience)
	n, err := x.body.Read(p)
	x.watchdog.Stop()
	x.patience -= time.Since(began)
	if x.progress += n; x.progress >= minProgress {
		x.expect(x.stall)
	}
	return n, err
}

// content returns the body, uncompressed, and its length if that is known.
func (x *exchange) content() (io.Reader, int64, error) {
	if !x.gzipped {
		return x, x.length, nil
	}
	body, err := gzip.NewReader(x)
	return body, -1, err
}

// explain names the deadline as the cause of err, if it was.
func (x *exchange) explain(err error) error {
	if _, isFatal := errors.AsType[fatal](err); err != nil && !isFatal && errors.Is(context.Cause(x.ctx), errStalled) {
		return fmt.Errorf("%w: %w", errStalled, err)
	}
	return err
}

func (x *exchange) close() {
	x.watchdog.Stop()
	x.body.Close()
	x.cancel(nil)
}
