package status

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"sync"
	"time"

	"cloud.google.com/go/spanner"
	"github.com/klauspost/compress/gzhttp"
	"go.uber.org/zap"

	"github.com/kinespan/kinespan/checkpoint"
	"github.com/kinespan/kinespan/internal/database"
	"github.com/kinespan/kinespan/internal/schema"
	"github.com/kinespan/kinespan/settings"
)

const (
	// cacheTime is how long all viewers share one reading of the state.
	cacheTime = 1500 * time.Millisecond
	// lettersTime is the same for the count of dead letters, which can cost more than all the rest.
	lettersTime = 10 * time.Second
	readTimeout = 5 * time.Second
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string

	pageTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(template.FuncMap{
			"style":  func() template.CSS { return template.CSS(pageCSS) },
			"script": func() template.JS { return template.JS(pageJS) },
		}).Parse(pageHTML))
	})
	policy = fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; connect-src 'self'; img-src data:; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'", digest(pageCSS), digest(pageJS))

	errNotStarted = errors.New("the pipeline is starting")
)

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// page reads the state only while someone looks.
type page struct {
	db       *database.DB
	settings settings.Settings

	mu       sync.Mutex
	body     []byte
	rendered time.Time
	dialect  *schema.Dialect // known once the state tables are there
	latest   *Report
	counted  time.Time // when the dead letters last were
	meter    meter
}

// NewPage returns the status page of a whole pipeline, which is the same on each of its workers. The
// settings must be resolved.
func NewPage(client *spanner.Client, s settings.Settings) http.Handler {
	return gzhttp.GzipHandler(&page{db: database.New(client, s.Spanner, zap.NewNop()), settings: s})
}

func (p *page) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := p.render(context.WithoutCancel(request.Context())) // others may be waiting for the same reading
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	_, _ = w.Write(body) // the viewer has left
}

func (p *page) render(ctx context.Context) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.rendered) < cacheTime {
		return p.body, nil
	}
	v := view{Pipeline: p.settings.Pipeline.Name}
	if err := p.read(ctx); errors.Is(err, errNotStarted) || errors.Is(err, checkpoint.ErrNoPipeline) {
		v.Trouble = "The pipeline is starting."
	} else if err != nil {
		v.Trouble = "Cannot read the pipeline's state: " + err.Error()
	}
	if p.latest != nil {
		v.fill(p.latest, p.meter.rates())
	}
	var body bytes.Buffer
	if err := pageTemplate().Execute(&body, v); err != nil {
		return nil, err
	}
	p.body, p.rendered = body.Bytes(), time.Now()
	return p.body, nil
}

func (p *page) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, errors.New("no answer from Spanner"))
	defer cancel()
	if p.dialect == nil {
		current, err := database.NewSchemas(p.db).Since(ctx, time.Time{})
		if err != nil {
			return err
		}
		if !checkpoint.Installed(current) {
			return errNotStarted
		}
		p.dialect = new(current.Dialect)
	}
	var r *Report
	var err error
	if time.Since(p.counted) >= lettersTime {
		if r, err = Read(ctx, p.db, *p.dialect, p.settings); err != nil {
			return err
		}
		p.counted = time.Now()
	} else {
		if r, err = readProgress(ctx, p.db, p.settings); err != nil {
			return err
		}
		r.Letters = p.latest.Letters
	}
	p.latest = r
	p.meter.add(r)
	return nil
}
