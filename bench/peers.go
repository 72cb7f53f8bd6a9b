package main

import (
	_ "embed"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
)

var (
	//go:embed bento/insert.yaml
	bentoInsertConfig []byte
	//go:embed bento/json.yaml
	bentoJSONConfig []byte
)

func bentoCommand(binary string, config []byte, rows int) command {
	return func(r *run, _ string) (argv, env []string, err error) {
		if r.leases == nil {
			r.leases = httptest.NewServer(&leaseTable{items: map[string]item{}})
			r.onClose(r.leases.Close)
		}
		env = []string{
			"AWS_ENDPOINT_URL=" + r.leases.URL, "AWS_ENDPOINT_URL_DYNAMODB=" + r.leases.URL,
			"GOOGLE_CLOUD_SPANNER_MULTIPLEXED_SESSIONS=false", // with them, its client hangs on the emulator
		}
		inputRows, outputRows := 1, rows
		if r.faulty {
			// One batch at a time keeps the order, and a small one holds no key twice. With the default
			// periods, a dead worker's shards would wait for a minute and a half.
			outputRows = 200
			env = append(env, "MAX_IN_FLIGHT=1", "COMMIT_PERIOD=1s", "LEASE_PERIOD=2s", "REBALANCE_PERIOD=1s")
		} else if r.rate == 0 && r.events/r.shards%rows == 0 {
			// Batching at the input is cheaper, but holds back a partial batch until another record comes.
			inputRows = rows
		}
		env = append(env, fmt.Sprint("INPUT_ROWS=", inputRows), fmt.Sprint("OUTPUT_ROWS=", outputRows))
		file := filepath.Join(r.folder, "bento.yaml")
		return []string{binary, "-c", file}, env, os.WriteFile(file, config, 0o644)
	}
}

// flinkConfig keeps the embedded cluster on loopback, and its checkpoints for the next start.
const flinkConfig = `rest.bind-address: 127.0.0.1
rest.address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
jobmanager.rpc.address: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
taskmanager.host: 127.0.0.1
execution.checkpointing.dir: file://%[1]s/checkpoints
io.tmp.dirs: %[1]s
`

func beamCommand(target string) command {
	return func(r *run, _ string) (argv, env []string, err error) {
		// SpannerIO waits for each commit, so only more threads can hide a slow one.
		parallelism := runtime.NumCPU()
		if r.latency > 0 {
			parallelism = r.shards
		}
		checkpointMillis := 10_000
		if r.faulty {
			checkpointMillis = 1000
		}
		bundleMillis := 1000 // a bundle's end is what commits a partial batch
		if r.rate > 0 {
			bundleMillis = 100
		}
		argv = []string{
			"java", "-XX:+UseParallelGC", "-Xmx2g", "-Daws.cborEnabled=false", "-Djava.io.tmpdir=" + r.folder,
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Djdk.net.hosts.file=/etc/hosts", // no DNS
			"--add-opens=java.base/java.util=ALL-UNNAMED", "--add-opens=java.base/java.lang=ALL-UNNAMED",
			"-cp", filepath.Join(target, "classes") + ":" + filepath.Join(target, "dependency", "*"), "KinesisToSpanner",
			"--runner=FlinkRunner", "--flinkMaster=[local]", "--flinkConfDir=" + r.folder, "--streaming",
			fmt.Sprint("--parallelism=", parallelism), "--objectReuse", "--fasterCopy", "--disableMetrics",
			"--maxBundleSize=10000", fmt.Sprint("--maxBundleTimeMills=", bundleMillis),
			"--finishBundleBeforeCheckpointing", // or the last rows before a quiet spell can wait for the next record
			fmt.Sprint("--checkpointingInterval=", checkpointMillis), "--externalizedCheckpointsEnabled", "--retainExternalizedCheckpointsOnCancellation",
		}
		config := fmt.Appendf(nil, flinkConfig, r.folder)
		if last := lastCheckpoint(r.folder); last != "" { // --savepointPath is for remote clusters alone
			config = fmt.Appendf(config, "execution.state-recovery.path: file://%s\n", last)
		}
		// These keep Google's libraries from looking for a metadata server, and from sending metrics.
		env = []string{"NO_GCE_CHECK=true", "GCE_METADATA_HOST=127.0.0.1:1", "GOOGLE_CLOUD_PROJECT=bench", "SPANNER_DISABLE_BUILTIN_METRICS=true"}
		return argv, env, os.WriteFile(filepath.Join(r.folder, "flink-conf.yaml"), config, 0o644)
	}
}

// lastCheckpoint does what a Flink cluster does after a crash: it finds the newest complete checkpoint, if any.
func lastCheckpoint(folder string) (last string) {
	files, _ := filepath.Glob(filepath.Join(folder, "checkpoints", "*", "chk-*", "_metadata"))
	var newest os.FileInfo
	for _, file := range files {
		if info, err := os.Stat(file); err == nil && (newest == nil || info.ModTime().After(newest.ModTime())) {
			newest, last = info, filepath.Dir(file)
		}
	}
	return last
}
