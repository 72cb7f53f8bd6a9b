package fakekinesis

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
)

const dummyKey = "dummy"

// Env returns the NAME=value pairs that point a process's AWS SDK at the server
// with dummy keys. In TLS mode, which a stock client needs to subscribe, they
// include AWS_CA_BUNDLE.
func (s *Server) Env() []string {
	env := EnvFor(s.url)
	if s.opts.TLS {
		env = append(env, "AWS_CA_BUNDLE="+s.tls.file)
	}
	return env
}

// EnvFor is [Server.Env] for another local Kinesis server.
func EnvFor(url string) []string {
	return []string{
		"AWS_ENDPOINT_URL_KINESIS=" + url,
		"AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + dummyKey,
		"AWS_SECRET_ACCESS_KEY=" + dummyKey,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}

// Client returns a new SDK client for the server, with the SDK's usual retries
// unless optFns change them. Unlike a stock client it can subscribe without TLS.
func (s *Server) Client(optFns ...func(*kinesis.Options)) *kinesis.Client {
	return newClient(s.url, s.tls.roots, optFns)
}

// ClientFor is [Server.Client] for another local Kinesis server.
func ClientFor(url string, optFns ...func(*kinesis.Options)) *kinesis.Client {
	return newClient(url, nil, optFns)
}

func newClient(url string, roots *x509.CertPool, optFns []func(*kinesis.Options)) *kinesis.Client {
	http2 := new(http.Protocols)
	http2.SetHTTP2(true)
	http2.SetUnencryptedHTTP2(true)
	return kinesis.New(kinesis.Options{
		Region:       Region,
		BaseEndpoint: &url,
		Credentials:  credentials.NewStaticCredentialsProvider(dummyKey, dummyKey, ""),
		HTTPClient: transports{
			calls:         &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: 10},
			subscriptions: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, Protocols: http2},
		},
	}, optFns...)
}

// transports sends subscriptions over HTTP/2, which only TLS could negotiate.
type transports struct{ calls, subscriptions *http.Transport }

func (t transports) Do(r *http.Request) (*http.Response, error) {
	if operationOf(r) == SubscribeToShard {
		return t.subscriptions.RoundTrip(r)
	}
	return t.calls.RoundTrip(r)
}

// certificate is a self-signed certificate as the server, a client and another process need it.
type certificate struct {
	server *tls.Config
	roots  *x509.CertPool
	file   string
}

func newCertificate() (certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificate{}, err
	}
	template := &x509.Certificate{
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().AddDate(1, 0, 0),
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return certificate{}, err
	}
	file, err := os.CreateTemp("", "fakekinesis-*.pem")
	if err != nil {
		return certificate{}, err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	_, err = file.Write(text)
	c := certificate{
		server: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}},
		roots:  x509.NewCertPool(),
		file:   file.Name(),
	}
	c.roots.AppendCertsFromPEM(text)
	return c, errors.Join(err, file.Close())
}
