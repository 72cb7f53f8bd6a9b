package reader

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	fake "github.com/kinespan/kinespan/internal/fakekinesis"
	"github.com/kinespan/kinespan/ratelimit"
	"github.com/kinespan/kinespan/settings"
)

func TestAllShardsAreListedOverSeveralPages(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1263)
	low, high, err := r.stream.Split(shard0)
	require.NoError(t, err)
	_, err = r.stream.Merge(low, high)
	require.NoError(t, err)
	r.options.Stream = r.stream.ARN()
	s := r.open()
	r.Inject(fake.ListShards, "", 1, fake.Fault{Delay: ms})
	r.Inject(fake.ListShards, "", 1, fake.Fault{Body: fake.EmptyBody}) // in place of the second page
	r.Inject(fake.ListShards, "", 1, fake.Fault{Delay: ms})
	r.Inject(fake.ListShards, "", 1, fake.Fault{Error: fake.ExpiredNextToken})
	r.Inject(fake.ListShards, "", 1, fake.Fault{Error: fake.ResourceInUse}) // a stream that is not active

	got, err := s.Shards(t.Context())
	require.NoError(t, err)
	require.Len(t, got, 1266)
	for i, want := range r.stream.Shards() {
		require.Equal(t, want.ID, got[i].ID)
		require.ElementsMatch(t, want.Parents, got[i].Parents)
		require.Equal(t, want.Closed, got[i].Closed)
		require.EqualValues(t, want.FirstHashKey, got[i].FirstHash)
		require.EqualValues(t, want.LastHashKey, got[i].LastHash)
	}
}

func TestCallersShareAListingButNotOneThatBeganBeforeThem(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.timing.shared = 200 * ms
	s, held := r.open(), make(chan struct{})
	r.Inject(fake.ListShards, "", 1, fake.Fault{Hold: held})
	var callers sync.WaitGroup
	call := func() {
		_, err := s.Shards(t.Context())
		assert.NoError(t, err)
	}
	callers.Go(call)
	await(t, func() bool { return r.Count(fake.ListShards, "") == 2 })
	for range 100 {
		callers.Go(call)
	}
	close(held)
	callers.Wait()
	assert.GreaterOrEqual(t, r.Count(fake.ListShards, ""), 3)
	assert.Less(t, r.Count(fake.ListShards, ""), 20)
	assert.Equal(t, 1, r.Count(fake.DescribeStreamSummary, ""))
}

func TestListingRenewsAnOldDescription(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.timing.description = 0
	s := r.open()
	assert.Equal(t, "orders", s.Info().Name)
	assert.Equal(t, r.stream.ARN(), s.Info().ARN)
	assert.WithinDuration(t, r.stream.Created(), s.Info().Created, time.Second)

	r.stream.SetRetention(48 * time.Hour)
	r.stream.SetDistributionStrategy(types.RecordDistributionStrategyAuto)
	for range 2 {
		_, err := s.Shards(t.Context())
		require.NoError(t, err)
	}
	assert.Equal(t, 48*time.Hour, s.Info().Retention)
	assert.Equal(t, 1, r.logs.FilterMessageSnippet("AUTO").Len())
}

func TestTheShardsOfARecreatedStreamAreNeverListed(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2)
	s := r.open()
	r.Advance(time.Second)
	r.CreateStream("orders", 3)
	_, err := s.Shards(t.Context())
	assert.ErrorIs(t, err, ErrStreamRecreated)
}

func TestCallsNameTheStreamAsTheUserDid(t *testing.T) {
	t.Parallel()
	for _, byARN := range []bool{false, true} {
		r := newRig(t, 1)
		if byARN {
			r.options.Stream = r.stream.ARN()
		}
		startReading(t, r.open(), shard0, Start{}).expect(r.put(shard0, 1))
		for _, call := range r.Calls("", "") {
			assert.Equal(t, byARN, call.ByARN, call.Op)
		}
	}
}

func TestOpenFailsClearly(t *testing.T) {
	t.Parallel()
	for code, want := range map[fake.Code]string{
		fake.AccessDenied: "allow kinesis:", "ExpiredTokenException": "renew the AWS credentials",
		"UnrecognizedClientException": "check the AWS credentials", fake.ResourceNotFound: "check KINESIS_STREAM",
		fake.ServiceUnavailable: "gave up after",
	} {
		r := newRig(t, 1)
		r.timing.start = 100 * ms
		r.Inject(fake.ListShards, "", fake.Always, fake.Fault{Error: code})
		_, err := r.tryOpen()
		require.ErrorContains(t, err, want)
		if code != fake.ServiceUnavailable {
			assert.Equal(t, 1, r.Count(fake.ListShards, ""))
		}
	}
}

func TestErrorsHoldNoCredentials(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"__type":"InvalidSignatureException","message":"No match.\n\nThe Canonical String was\nx-amz-security-token:hush\n"}`)
	}))
	defer server.Close()
	r := newRig(t, 1)
	for want, spoil := range map[string]func(*kinesis.Options){
		"this machine's clock":    func(o *kinesis.Options) { o.BaseEndpoint = &server.URL },
		"provide AWS credentials": func(o *kinesis.Options) { o.Credentials = processcreds.NewProvider("echo hush") },
	} {
		_, err := Open(t.Context(), r.Client(stockHTTP, spoil), r.options)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hush")
	}
}

// useEnv replaces all that the SDK would find on this machine.
func useEnv(t *testing.T, pairs []string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func TestNewClient(t *testing.T) {
	r := newRig(t, 1, func(o *fake.Options) { o.TLS = true })
	want := r.put(shard0, 2)
	for name, c := range map[string]struct {
		unset, fails string
		settings.Kinesis
	}{
		"polls with a CA bundle":      {Kinesis: settings.Kinesis{Stream: "orders", VerifyCertificate: true}},
		"subscribes with a CA bundle": {Kinesis: settings.Kinesis{Stream: "orders", VerifyCertificate: true, Consumer: "c"}},
		"untrusted":                   {"AWS_CA_BUNDLE", "set AWS_CA_BUNDLE", settings.Kinesis{Stream: "orders", VerifyCertificate: true}},
		"unverified":                  {"AWS_CA_BUNDLE", "", settings.Kinesis{Stream: "orders", Consumer: "c"}},
		"no region":                   {"AWS_REGION", "set AWS_REGION", settings.Kinesis{Stream: "orders"}},
		"the ARN's region":            {"AWS_REGION", "", settings.Kinesis{Stream: r.stream.ARN()}},
		"no credentials":              {"AWS_ACCESS_KEY_ID", "provide AWS credentials", settings.Kinesis{Stream: "orders"}},
	} {
		t.Run(name, func(t *testing.T) {
			useEnv(t, r.Env())
			if c.unset != "" {
				t.Setenv(c.unset, "")
			}
			var s *Stream
			client, err := NewClient(t.Context(), c.Kinesis)
			if err == nil {
				s, err = Open(t.Context(), client, Options{Kinesis: c.Kinesis})
			}
			if c.fails != "" {
				require.ErrorContains(t, err, c.fails)
				return
			}
			require.NoError(t, err)
			t.Cleanup(s.Close)
			startReading(t, s, shard0, Start{}).expect(want)
		})
	}
}

func TestARoleIsAssumed(t *testing.T) {
	const role = "arn:aws:iam::210987654321:role/reader"
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, role, r.FormValue("RoleArn"))
		fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>assumed</AccessKeyId>
			<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	}))
	defer sts.Close()
	useEnv(t, append(fake.EnvFor(sts.URL), "AWS_ENDPOINT_URL_STS="+sts.URL))
	client, err := NewClient(t.Context(), settings.Kinesis{Stream: "orders", RoleARN: role})
	require.NoError(t, err)
	credentials, err := client.Options().Credentials.Retrieve(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "assumed", credentials.AccessKeyID)
}

func TestSettingsChooseTheRateLimit(t *testing.T) {
	for want, s := range map[time.Duration]settings.Kinesis{
		200 * ms:    {},
		0:           {RateLimitPolicy: settings.NoRateLimit},
		time.Second: {RateLimitPolicy: settings.Fixed},
		time.Minute: {RateLimit: time.Minute},
	} {
		factory, err := rateLimiter(s, zap.NewNop())
		require.NoError(t, err)
		now := time.Now()
		assert.Equal(t, want, factory(shard0).Next(ratelimit.Poll{Start: now, End: now}))
	}
}

func TestTheDelayFileIsFollowedWhileItIsSound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "delay")
	write := func(text string) { require.NoError(t, os.WriteFile(path, []byte(text), 0o600)) }
	_, err := rateLimiter(settings.Kinesis{RateLimitFile: path}, zap.NewNop())
	require.ErrorIs(t, err, os.ErrNotExist)
	for _, bad := range []string{"", "500", "-1s", "1s\n2s"} {
		write(bad)
		_, err = rateLimiter(settings.Kinesis{RateLimitFile: path}, zap.NewNop())
		require.ErrorContains(t, err, "KINESIS_RATE_LIMIT_FILE", bad)
	}

	core, logs := observer.New(zap.WarnLevel)
	file := &delayFile{path: path, log: zap.New(core)}
	for _, text := range []string{"\ufeff 250 MS\r\n", "soon", "later"} {
		write(text)
		file.read = time.Time{}
		assert.Equal(t, 250*ms, file.current())
	}
	assert.Equal(t, 1, logs.Len())
	write("2s")
	file.read = time.Now().Add(time.Hour)
	assert.Equal(t, 250*ms, file.current(), "not due yet")
	file.read = time.Time{}
	assert.Equal(t, 2*time.Second, file.current())
}
