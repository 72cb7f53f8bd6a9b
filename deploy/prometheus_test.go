package deploy_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/rig"
)

func TestEveryQueryFindsTheDaemonsSeries(t *testing.T) {
	tool(t, "prometheus")
	r := newRig(t)
	daemon := r.Spawn()
	prometheus := startPrometheus(t, strings.TrimPrefix(daemon.URL(), "http://"))
	id := 0
	answers := func(t *testing.T, query string) {
		t.Helper()
		rig.Until(t, "there is a number for "+query, func() bool {
			if prometheus.hasNumber(t, query) {
				return true
			}
			id++ // rates and quantiles need events between two scrapes
			r.Put(fmt.Sprint(id), `{"Id":%d}`, id)
			time.Sleep(100 * time.Millisecond)
			return false
		})
	}

	t.Run("dashboard", func(t *testing.T) {
		dashboard := load[struct {
			Templating struct {
				List []struct{ Type, Query string }
			}
			Panels []struct{ Targets []struct{ Expr string } }
		}](t, "chart/files/dashboard.json")
		variables := strings.NewReplacer("$namespace", ".*", "$pipeline", rig.StreamName, "$__rate_interval", "1m", "$__range", "1h")
		labelValues := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`)
		require.NotEmpty(t, dashboard.Panels)
		for _, variable := range dashboard.Templating.List {
			if variable.Type == "query" {
				answers(t, labelValues.ReplaceAllString(variables.Replace(variable.Query), `$1 and on ($2) {$2!=""}`))
			}
		}
		for _, panel := range dashboard.Panels {
			require.NotEmpty(t, panel.Targets)
			for _, target := range panel.Targets {
				answers(t, variables.Replace(target.Expr))
			}
		}
	})

	// The alerts' unit tests make their series up, and so cannot tell that one has been renamed.
	t.Run("alerts", func(t *testing.T) {
		for _, rule := range render(t, "PrometheusRule", "prometheusRule: {enabled: true}").Spec.Rules.Groups[0].Rules {
			selectors := regexp.MustCompile(`\w+\{.*?\}`).FindAllString(rule.Expr, -1)
			require.NotEmpty(t, selectors, rule.Alert)
			for _, selector := range selectors {
				answers(t, selector)
			}
		}
	})

	t.Run("KEDA", func(t *testing.T) {
		query := render(t, "ScaledObject", read(t, "examples/monitored.yaml")).Spec.Triggers[0].Metadata.Query
		answers(t, "count("+query+") == 1")
		// However great the lag, it asks for no more replicas than the two shards.
		answers(t, "("+strings.Replace(query, "/ 30", "+ 1000", 1)+") == 2")
	})

	t.Run("documentation", func(t *testing.T) {
		answers(t, "kinespan_shard_watermark_timestamp_seconds")
		_, exported := daemon.Get("/metrics")
		for _, match := range regexp.MustCompile(`# TYPE (kinespan_\w+)`).FindAllStringSubmatch(exported, -1) {
			assert.True(t, strings.Contains(read(t, "../docs/metrics.md"), "`"+match[1]+"`"), "%s is not documented", match[1])
		}
	})
}

// prometheus is the URL of a running server.
type prometheus string

// startPrometheus scrapes target under the labels that the operator would give it.
func startPrometheus(t *testing.T, target string) prometheus {
	t.Helper()
	dir := t.TempDir()
	config := fmt.Appendf(nil, `
scrape_configs:
  - job_name: orders-kinespan
    scrape_interval: 1s
    static_configs: [{targets: [%q], labels: {namespace: shop}}]
`, target)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), config, 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	require.NoError(t, err)
	defer log.Close()

	cmd := exec.CommandContext(t.Context(), tool(t, "prometheus"),
		"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	cmd.Dir, cmd.Stderr = dir, log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // it has been killed
			t.Log(read(t, log.Name()))
		}
	})
	var address []string
	listening := regexp.MustCompile(`address=(127\.0\.0\.1:[1-9]\d*)`)
	rig.Until(t, "Prometheus is ready", func() bool {
		text := read(t, log.Name())
		address = listening.FindStringSubmatch(text)
		return address != nil && strings.Contains(text, "Server is ready")
	})
	return prometheus("http://" + address[1])
}

// hasNumber reports whether a query gives a number, and fails the test if Prometheus refuses it.
func (p prometheus) hasNumber(t *testing.T, query string) bool {
	t.Helper()
	response, err := http.PostForm(string(p)+"/api/v1/query", url.Values{"query": {query}})
	require.NoError(t, err)
	defer response.Body.Close()
	type sample struct{ Value [2]any }
	var reply struct {
		Error string
		Data  struct{ Result []sample }
	}
	require.NoError(t, json.NewDecoder(response.Body).Decode(&reply))
	require.Empty(t, reply.Error, query)
	return slices.ContainsFunc(reply.Data.Result, func(s sample) bool { return s.Value[1] != "NaN" })
}
