package commandtest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

func awaitPage(t *testing.T, daemon *rig.Process, texts ...string) (page string) {
	t.Helper()
	for _, text := range texts {
		rig.Until(t, "the page says "+text, func() bool {
			_, page = daemon.Get("/")
			return strings.Contains(page, text)
		})
	}
	return page
}

func TestPageShowsThePipelineAndNoPayload(t *testing.T) {
	inBothDialects(t, 2, func(t *testing.T, w world) {
		w.PutOn(0, `{"id":1,"note":"secret"} {"id":2,"secret":1}`)
		w.Split(0)
		w.Merge(3, 1)
		w.drain(reportFailures)
		daemon := w.Spawn("WORKER_ID=<script>alert(1)</script>")

		page := awaitPage(t, daemon, "split from 0", "merge of 3 and 1", "1 unknown_field", "&lt;script&gt;alert(1)")
		assert.NotContains(t, page, "secret")
		assert.NotContains(t, page, "<script>alert")
		assert.NotRegexp(t, `(src|href)="[^#d]`, page, "nothing comes from elsewhere")
		response, err := http.Head(daemon.URL())
		require.NoError(t, err)
		defer response.Body.Close()
		assert.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
		code, _ := daemon.Get("/other")
		assert.Equal(t, http.StatusNotFound, code)
	})
}

func TestViewersShareOneReadingAndAreToldOfFailure(t *testing.T) {
	w := inGoogleSQL(t, 1)
	var readings atomic.Int64
	var refuse atomic.Bool
	w.DB.Proxy.Intercept(func(c spannerproxy.Call) *spannerproxy.Fault {
		if query, ok := c.Request.(interface{ GetSql() string }); ok && query.GetSql() == "SELECT CURRENT_TIMESTAMP" {
			if readings.Add(1); refuse.Load() {
				return &spannerproxy.Fault{Err: errDenied}
			}
		}
		return nil
	})
	daemon := w.Spawn()
	awaitPage(t, daemon, "Keeping up")

	readings.Store(0)
	began := time.Now()
	for range 100 {
		daemon.Get("/")
	}
	assert.LessOrEqual(t, readings.Load(), 1+int64(time.Since(began)/time.Second))

	refuse.Store(true)
	page := awaitPage(t, daemon, "Cannot read")
	assert.Contains(t, page, "shardId-000000000000", "the last figures stay")
	assert.NotContains(t, page, "Keeping up")
}

func TestPageRefreshesItselfInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	w := inGoogleSQL(t, 1)
	daemon := w.Spawn()
	first := awaitPage(t, daemon, "Keeping up")
	w.Split(0)
	awaitPage(t, daemon, "split from 0")

	// The browser first gets the page from before the split, so only a refresh can show that.
	target, err := url.Parse(daemon.URL())
	require.NoError(t, err)
	var requests atomic.Int64
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		switch requests.Add(1) {
		case 1:
			head := httptest.NewRecorder()
			proxy.ServeHTTP(head, r)
			out.Header().Set("Content-Security-Policy", head.Header().Get("Content-Security-Policy"))
			_, _ = out.Write([]byte(first))
		case 2:
			proxy.ServeHTTP(out, r)
		default:
			http.Error(out, "gone", http.StatusBadGateway)
		}
	}))
	defer front.Close()

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + t.TempDir(), "--enable-logging=stderr", "--virtual-time-budget=7000", "--dump-dom", front.URL,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // without which it does not start as root
	}
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	var log strings.Builder
	browser := exec.CommandContext(ctx, chromium, args...)
	browser.Stderr = &log
	document, err := browser.Output()
	require.NoError(t, err, log.String())

	assert.Contains(t, string(document), "split from 0")
	assert.Contains(t, string(document), `role="alert">This worker does not answer`, "the warning is no longer hidden")
	assert.NotRegexp(t, "Content Security Policy|Uncaught", log.String())
}
