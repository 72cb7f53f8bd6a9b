// Package fakekinesis is an in-process Amazon Kinesis Data Streams server for
// tests, the demo and the benchmark. The real SDK talks to it, and it keeps the
// real service's quotas, limits and refusals, but it ignores signatures.
//
// [Start] a server and point a client at it with [Server.Client] or
// [Server.Env]. The methods of [Stream] fill and reshard a stream without HTTP
// or quotas, [Server.Inject] and [Server.Intercept] script faults, and
// [Server.Calls] shows what clients did. All methods are safe for concurrent use.
package fakekinesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// The region and account in the server's ARNs.
const (
	Region  = "us-east-1"
	Account = "123456789012"
)

// Options configures a Server. The zero value behaves as Kinesis does.
type Options struct {
	Addr string // default 127.0.0.1:0
	TLS  bool   // serve HTTPS with a self-signed certificate for loopback

	NoReadQuotas  bool // never throttle reads, subscriptions or descriptions
	NoWriteQuotas bool // never throttle PutRecord or PutRecords
	NoChildShards bool // end a shard as kinesalite does, with a nil iterator alone

	ConsumerActivation   time.Duration // how long a consumer is CREATING; default 100 ms
	SubscriptionLifetime time.Duration // default 5 min
	SubscribeCooldown    time.Duration // how long a second subscribe gets ResourceInUse; default 5 s
	IdleEventInterval    time.Duration // between events of an idle subscription; default 5 s

	Now func() time.Time // the clock before any offset; default time.Now
}

// Server is a running Kinesis endpoint. It speaks HTTP/1.1 and HTTP/2 on one port.
type Server struct {
	opts    Options
	url     string
	http    *http.Server
	stop    context.CancelFunc
	running sync.WaitGroup
	tls     certificate

	clockOffset   atomic.Int64
	connections   atomic.Int64
	subscriptions atomic.Int64
	log           callLog
	interceptors  interceptors

	mu            sync.Mutex // guards the fields below and every stream
	streams       map[string]*Stream
	lastCreated   map[string]time.Time
	iteratorEpoch int
	lastConsumer  int64
	summaryQuota  *rate.Limiter
}

// Start starts a server with no streams. The caller must Close it.
func Start(opts Options) (*Server, error) {
	opts.ConsumerActivation = cmp.Or(opts.ConsumerActivation, 100*time.Millisecond)
	opts.SubscriptionLifetime = cmp.Or(opts.SubscriptionLifetime, 5*time.Minute)
	opts.SubscribeCooldown = cmp.Or(opts.SubscribeCooldown, 5*time.Second)
	opts.IdleEventInterval = cmp.Or(opts.IdleEventInterval, 5*time.Second)
	if opts.Now == nil {
		opts.Now = time.Now
	}
	listener, err := net.Listen("tcp", cmp.Or(opts.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("start the Kinesis server: %w", err)
	}
	s := &Server{
		opts:         opts,
		url:          "http://" + listener.Addr().String(),
		streams:      map[string]*Stream{},
		lastCreated:  map[string]time.Time{},
		summaryQuota: perSecond(20),
	}
	if opts.TLS {
		s.url = "https://" + listener.Addr().String()
		if s.tls, err = newCertificate(); err != nil {
			return nil, errors.Join(fmt.Errorf("make the Kinesis server's certificate: %w", err), listener.Close())
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.http = &http.Server{
		Handler:     http.HandlerFunc(s.serve),
		Protocols:   new(http.Protocols),
		TLSConfig:   s.tls.server,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState:   s.trackConnection,
		// Clients that die or refuse the certificate are routine here.
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)
	s.running.Go(func() {
		if opts.TLS {
			_ = s.http.ServeTLS(listener, "", "")
		} else {
			_ = s.http.Serve(listener)
		}
	})
	return s, nil
}

func (s *Server) trackConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.connections.Add(1)
		s.running.Add(1)
	case http.StateClosed:
		s.connections.Add(-1)
		s.running.Done()
	}
}

// Close ends all calls, held and stalled ones included, and stops the server.
func (s *Server) Close() {
	_ = s.http.Close()
	s.stop()
	s.running.Wait()
	if s.opts.TLS {
		_ = os.Remove(s.tls.file)
	}
}

// URL returns the endpoint.
func (s *Server) URL() string { return s.url }

// Connections returns the number of open connections.
func (s *Server) Connections() int { return int(s.connections.Load()) }

// Subscriptions returns the number of open subscriptions.
func (s *Server) Subscriptions() int { return int(s.subscriptions.Load()) }

// Now returns the server's time, which stamps records, expires iterators, ages
// records out and refills quotas. Delays and a subscription's timers run on real time.
func (s *Server) Now() time.Time { return s.opts.Now().Add(time.Duration(s.clockOffset.Load())) }

// SetClockOffset puts the server's clock ahead by d, or behind if d is negative.
func (s *Server) SetClockOffset(d time.Duration) { s.clockOffset.Store(int64(d)) }

// Advance adds d to the clock's offset.
func (s *Server) Advance(d time.Duration) { s.clockOffset.Add(int64(d)) }

// ExpireIterators makes every iterator issued so far expire.
func (s *Server) ExpireIterators() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.iteratorEpoch++
}
