package deploy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kinespan/kinespan/internal/daemon"
	"github.com/kinespan/kinespan/settings"
)

func TestTheDaemonReadsTheValuesAsTheyWereWritten(t *testing.T) {
	deployment := render(t, "Deployment", `
image: {tag: 20240501}
port: 8080
mapping: "- table: Orders"
env:
  SPANNER_TABLE: null
  SPANNER_MAX_BATCH_SIZE_BYTES: 1000000
  KINESIS_INITIAL_TIMESTAMP: 1714557600000
  KINESIS_VERIFY_CERTIFICATE: false
  KINESIS_STOP_WHEN_CAUGHT_UP: "false"
  SPANNER_MAX_COMMIT_DELAY: 0
  PIPELINE_NAME: 'a "b": $(HOME)'
  AWS_SECRET_ACCESS_KEY: {secretKeyRef: {name: aws, key: secret}}
`)
	container := deployment.Spec.Template.Spec.Containers[0]
	var environ []string
	references := map[string]map[string]map[string]string{}
	for _, variable := range container.Env {
		environ, references[variable.Name] = append(environ, variable.Name+"="+variable.Value), variable.ValueFrom
	}
	s, err := settings.Parse(environ, daemon.Needs)
	require.NoError(t, err)
	assert.Empty(t, settings.Unknown(environ))

	assert.Equal(t, "ghcr.io/kinespan/kinespan:20240501", container.Image)
	assert.Equal(t, ":8080", s.Process.HTTPAddr)
	assert.Empty(t, s.Spanner.Table)
	assert.EqualValues(t, 1000000, s.Spanner.MaxBatchSizeBytes)
	assert.EqualValues(t, 1714557600000, s.Kinesis.InitialTimestamp.UnixMilli())
	assert.False(t, s.Kinesis.VerifyCertificate)
	assert.NotNil(t, s.Spanner.MaxCommitDelay)
	assert.Equal(t, `a "b": $$(HOME)`, s.Pipeline.Name, "Kubernetes makes one $ of two")
	assert.Equal(t, "secret", references["AWS_SECRET_ACCESS_KEY"]["secretKeyRef"]["key"])
	assert.Equal(t, "limits.memory", references["GOMEMLIMIT"]["resourceFieldRef"]["resource"])
}

func TestHarmfulValuesAreRefused(t *testing.T) {
	for values, message := range map[string]string{
		`env: {KINESIS_STREAM: null}`:                    "env.KINESIS_STREAM is required",
		`env: {SPANNER_DATABASE: ""}`:                    "env.SPANNER_DATABASE is required",
		`env: {AWS_SECRET_ACCESS_KEY: abc}`:              "secretKeyRef",
		`env: {WORKER_ID: one}`:                          "all pods one id",
		`env: {KINESIS_MAX_NUM_RECORDS: 1000}`:           "use a Job",
		`env: {KINESIS_STOP_WHEN_CAUGHT_UP: true}`:       "use a Job",
		`env: {HTTP_ADDR: ":80"}`:                        "the chart sets this",
		`env: {PIPELINE_NAME: 12345678901234567890}`:     "put it in quotes",
		`env: {PIPELINE_MAX_BUFFER_BYTES: 256 MiB}`:      "at least 448Mi, not 256Mi",
		`env: {PIPELINE_MAX_BUFFER_BYTES: 1073741824}`:   "at least 1408Mi",
		`env: {PIPELINE_MAX_BUFFER_BYTES: 0.5gb}`:        "at least 725Mi",
		`env: {PIPELINE_MAX_BUFFER_BYTES: plenty}`:       "not a size",
		`resources: {limits: {memory: 207Mi}}`:           "at least 208Mi",
		`resources: {limits: {memory: 256m}}`:            "memory",
		`autoscaling: {mode: keda}`:                      "prometheusAddress",
		`autoscaling: {mode: hpa, minReplicas: 9}`:       "minReplicas",
		`prometheusRule: {enabled: true, disabled: [X]}`: "there is no alert X",
		`replicaCount: 3`:                                "replicaCount",
	} {
		_, err := helm(t, values)
		assert.ErrorContains(t, err, message, values)
	}
}

func TestABudgetThatFitsIsTaken(t *testing.T) {
	for _, values := range []string{
		`resources: {limits: {memory: 208Mi}}`,
		`resources: {limits: {memory: 300000000}}`,
		`{env: {PIPELINE_MAX_BUFFER_BYTES: 1GiB}, resources: {limits: {memory: 1.5Gi}}}`,
		`{env: {PIPELINE_MAX_BUFFER_BYTES: 1GiB}, resources: {limits: null}}`,
	} {
		_, err := helm(t, values)
		assert.NoError(t, err, values)
	}
}

func TestAnotherMappingRollsThePods(t *testing.T) {
	const one, other = `mapping: "- table: A\n  when: data.a == '{{ x }}'\n"`, `mapping: "- table: B"`
	assert.Equal(t, "- table: A\n  when: data.a == '{{ x }}'\n", render(t, "ConfigMap", one).Data["mapping.yaml"])
	assert.NotEqual(t, render(t, "Deployment", one).Spec.Template.Metadata, render(t, "Deployment", other).Spec.Template.Metadata)
}

func TestAnUpgradeLeavesTheReplicasToTheAutoscaler(t *testing.T) {
	assert.Equal(t, new(2), render(t, "Deployment", "").Spec.Replicas)
	assert.Nil(t, render(t, "Deployment", "autoscaling: {mode: hpa}").Spec.Replicas)
}

func TestTheRulesAreTheReleasesOwn(t *testing.T) {
	const values = "prometheusRule: {enabled: true, lagSeconds: 1000000, disabled: [KinespanDeadLetters]}"
	expressions := map[string]string{}
	for _, rule := range render(t, "PrometheusRule", values).Spec.Rules.Groups[0].Rules {
		expressions[rule.Alert] = rule.Expr
		assert.Equal(t, strings.Count(rule.Expr, "{"), strings.Count(rule.Expr, `{namespace="shop", job="orders-kinespan"`), rule.Alert)
		assert.Equal(t, "shop", rule.Labels["namespace"], rule.Alert)
		assert.NotEmpty(t, rule.Labels["severity"], rule.Alert)
	}
	assert.Contains(t, expressions["KinespanLagging"], "> 1000000")
	assert.NotContains(t, expressions, "KinespanDeadLetters")
}

func TestEachAlertHasATestAndARunbookSection(t *testing.T) {
	runbook, tests := read(t, "../docs/runbook.md"), read(t, "testdata/alerts_test.yaml")
	for _, rule := range load[rules](t, "chart/files/alerts.yaml").Groups[0].Rules {
		assert.True(t, strings.Contains(runbook, "\n### "+rule.Alert+"\n"), "%s has no section", rule.Alert)
		assert.True(t, strings.Contains(tests, "- alertname: "+rule.Alert+"\n"), "%s fires in no test", rule.Alert)
		assert.Regexp(t, "/docs/runbook.md#"+strings.ToLower(rule.Alert)+"$", rule.Annotations["runbook_url"])
	}
}
