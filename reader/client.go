package reader

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/kinespan/kinespan/settings"
)

// NewClient returns a client that takes its credentials, endpoint and certificates from the SDK's own chains,
// and its region from the stream's ARN if there is one. It makes no call.
func NewClient(ctx context.Context, s settings.Kinesis) (*kinesis.Client, error) {
	load := []func(*config.LoadOptions) error{
		config.WithHTTPClient(awshttp.NewBuildableClient()),
		config.WithLogger(logging.Nop{}),
		config.WithCredentialsCacheOptions(renewEarly),
	}
	if stream, err := arn.Parse(s.Stream); err == nil {
		load = append(load, config.WithRegion(stream.Region))
	}
	cfg, err := config.LoadDefaultConfig(ctx, load...)
	if err != nil {
		return nil, fmt.Errorf("load the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return nil, errors.New("no AWS region: set AWS_REGION, or give KINESIS_STREAM as an ARN")
	}
	if s.RoleARN != "" {
		role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), s.RoleARN,
			func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = "kinespan" })
		cfg.Credentials = aws.NewCredentialsCache(role, renewEarly)
	}
	// Only Kinesis goes unverified: the clients that fetch credentials have been made by now.
	if client, ok := cfg.HTTPClient.(*awshttp.BuildableClient); ok && !s.VerifyCertificate {
		cfg.HTTPClient = client.WithTransportOptions(func(t *http.Transport) {
			t.TLSClientConfig.InsecureSkipVerify = true
		})
	}
	return kinesis.NewFromConfig(cfg), nil
}

// renewEarly keeps credentials from expiring between signing and arrival.
func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }

// transports are the HTTP clients of a stream. They are tuned copies of the caller's, if that is
// the SDK's own kind; any other kind is used as it is.
type transports struct {
	calls, subscriptions kinesis.HTTPClient
	own                  []*http.Transport
	template             *awshttp.BuildableClient
}

func newTransports(client kinesis.HTTPClient) *transports {
	t := &transports{calls: client, subscriptions: client}
	if t.template, _ = client.(*awshttp.BuildableClient); t.template != nil {
		// Over HTTP/1.1 a reply that waits for budget stays with its sender. HTTP/2 would buffer 4 MiB of each.
		t.calls = t.derive(func(h *http.Transport) {
			h.Protocols = new(http.Protocols)
			h.Protocols.SetHTTP1(true)
			if h.TLSClientConfig != nil {
				h.TLSClientConfig.NextProtos = nil
			}
		})
	}
	return t
}

// prepareSubscriptions sets up HTTP/2, which buffers one window for each subscription that waits.
// The largest window carries a shard's full rate over a round trip of 90 ms.
func (t *transports) prepareSubscriptions(shards int) {
	const allWindows, smallest, largest = 32 << 20, 64 << 10, 256 << 10
	if t.template == nil {
		return
	}
	t.subscriptions = t.derive(func(h *http.Transport) {
		h.Protocols = new(http.Protocols)
		h.Protocols.SetHTTP2(true)
		h.Protocols.SetUnencryptedHTTP2(true) // for a local server
		h.HTTP2 = &http.HTTP2Config{
			MaxReceiveBufferPerStream: min(max(allWindows/max(shards, 1), smallest), largest),
			SendPingTimeout:           10 * time.Second, // or new subscriptions would join a dead connection
			PingTimeout:               5 * time.Second,
		}
	})
}

func (t *transports) derive(tune func(*http.Transport)) *http.Client {
	const connections = 1 << 14 // one for each shard that is read
	h := t.template.GetTransport()
	h.MaxIdleConns, h.MaxIdleConnsPerHost, h.MaxConnsPerHost = connections, connections, 0
	h.DisableCompression = true // a compressed reply does not tell how much memory it needs
	tune(h)
	t.own = append(t.own, h)
	return &http.Client{
		Transport:     h,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func (t *transports) close() {
	for _, h := range t.own {
		h.CloseIdleConnections()
	}
}
