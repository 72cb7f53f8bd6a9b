package emulator

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"cloud.google.com/go/spanner/admin/instance/apiv1/instancepb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
)

// TestMain lets the test binary stand in for an emulator, and for a program that starts one.
func TestMain(m *testing.M) {
	var err error
	switch os.Args[min(1, len(os.Args)-1)] {
	case "--host_port":
		err = serveStandIn(os.Args[2])
	case "--parent":
		err = startAndLinger()
	default:
		os.Exit(m.Run())
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

type standIn struct {
	instancepb.UnimplementedInstanceAdminServer
}

func (*standIn) ListInstanceConfigs(context.Context, *instancepb.ListInstanceConfigsRequest) (*instancepb.ListInstanceConfigsResponse, error) {
	return &instancepb.ListInstanceConfigsResponse{}, nil
}

func serveStandIn(addr string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	instancepb.RegisterInstanceAdminServer(server, &standIn{})
	return server.Serve(listener)
}

func startAndLinger() error {
	e, err := fromGcloud(context.Background())
	if err != nil {
		return err
	}
	fmt.Println(e.Addr)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// machine is a computer with no gcloud, no Docker and an empty cache, whose
// releases come from a loopback server.
type machine struct {
	t         *testing.T
	bin       string
	cache     string
	self      string // the test binary
	releases  string
	archive   atomic.Pointer[[]byte]
	downloads atomic.Int32
}

func newMachine(t *testing.T) *machine {
	self, err := os.Executable()
	require.NoError(t, err)
	m := &machine{t: t, bin: t.TempDir(), cache: t.TempDir(), self: self}
	t.Setenv("PATH", m.bin)
	t.Setenv("XDG_CACHE_HOME", m.cache)
	t.Setenv(hostVariable, "")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.downloads.Add(1)
		archive := m.archive.Load()
		if archive == nil || r.URL.Path != "/1.5.28/cloud-spanner-emulator_linux_"+runtime.GOARCH+"-1.5.28.tar.gz" {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(*archive)
	}))
	t.Cleanup(server.Close)
	m.releases = server.URL
	return m
}

func (m *machine) standInScript() string { return `exec '` + m.self + `' "$@"` }

func (m *machine) install(path, script string) {
	require.NoError(m.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(m.t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o755))
}

func (m *machine) installGcloud(emulatorScript string) {
	sdk := m.t.TempDir()
	m.install(filepath.Join(sdk, "gcloud"), "exit 1")
	m.install(filepath.Join(sdk, "cloud_spanner_emulator", binaryName), emulatorScript)
	require.NoError(m.t, os.Symlink(filepath.Join(sdk, "gcloud"), filepath.Join(m.bin, "gcloud")))
}

func (m *machine) release() []byte {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	for _, file := range [][2]string{{"gateway_main", "other"}, {binaryName, "#!/bin/sh\n" + m.standInScript()}} {
		require.NoError(m.t, files.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))}))
		_, err := io.WriteString(files, file[1])
		require.NoError(m.t, err)
	}
	require.NoError(m.t, files.Close())
	require.NoError(m.t, zipped.Close())
	return archive.Bytes()
}

func (m *machine) start() *Emulator {
	e, err := start(m.t.Context(), m.releases)
	require.NoError(m.t, err)
	m.t.Cleanup(e.Close)
	return e
}

func TestGcloudsCopyIsFoundThroughASymlink(t *testing.T) {
	m := newMachine(t)
	m.installGcloud(m.standInScript())
	e := m.start()
	assert.Equal(t, "gcloud SDK", e.Source)
	require.NoError(t, ping(t.Context(), e.Addr))
	e.Close()
	assert.Error(t, ping(t.Context(), e.Addr))
}

func TestTheVariableWinsAndItsEmulatorIsLeftRunning(t *testing.T) {
	m := newMachine(t)
	m.installGcloud(m.standInScript())
	running := m.start()
	t.Setenv(hostVariable, "http://"+running.Addr)

	attached := m.start()
	assert.Equal(t, running.Addr, attached.Addr)
	attached.Close()
	require.NoError(t, ping(t.Context(), running.Addr))

	running.Close()
	_, err := start(t.Context(), m.releases)
	assert.ErrorContains(t, err, "no Spanner emulator answers at SPANNER_EMULATOR_HOST="+running.Addr)
}

func TestDockerPublishesOnLoopbackAndRemovesItsContainer(t *testing.T) {
	m := newMachine(t)
	log := filepath.Join(t.TempDir(), "log")
	m.install(filepath.Join(m.bin, "docker"), fmt.Sprintf(`echo "$@" >> '%s'
if [ "$1" = run ]; then exec '%s' --host_port "${7%%:9010}"; fi`, log, m.self))

	e := m.start()
	assert.Equal(t, "Docker", e.Source)
	e.Close()

	calls, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.Regexp(t, `^info
run --rm --init --name kinespan-emulator-\w+ --publish 127\.0\.0\.1:\d+:9010 gcr.io/cloud-spanner-emulator/emulator:1.5.28
rm --force kinespan-emulator-\w+
$`, string(calls))
}

func TestTheReleaseIsCachedWholeOrNotAtAll(t *testing.T) {
	m := newMachine(t)
	cached := func() []string {
		files, err := filepath.Glob(filepath.Join(m.cache, "kinespan", "*", "*"))
		require.NoError(t, err)
		return files
	}
	whole := m.release()
	m.archive.Store(new(whole[:len(whole)-4]))
	_, err := start(t.Context(), m.releases)
	require.ErrorContains(t, err, "unexpected EOF")
	assert.Empty(t, cached())

	m.archive.Store(&whole)
	var starts errgroup.Group
	for range 3 {
		starts.Go(func() error {
			e, err := start(t.Context(), m.releases)
			if err == nil {
				e.Close()
			}
			return err
		})
	}
	require.NoError(t, starts.Wait())
	assert.Len(t, cached(), 1)

	m.downloads.Store(0)
	assert.Equal(t, "release 1.5.28", m.start().Source)
	assert.Zero(t, m.downloads.Load())
}

func TestFailureSaysWhatWasTriedAndTheRemedy(t *testing.T) {
	m := newMachine(t)
	m.installGcloud("echo wrong architecture >&2; exit 3")
	m.install(filepath.Join(m.bin, "docker"), "exit 1")
	_, err := start(t.Context(), m.releases)
	for _, want := range []string{"exit status 3", "wrong architecture", "Docker: no engine answers", "404", "gcloud components install"} {
		assert.ErrorContains(t, err, want)
	}
}

func TestTheEmulatorDiesWithAKilledParent(t *testing.T) {
	m := newMachine(t)
	m.installGcloud(m.standInScript())
	parent := exec.CommandContext(t.Context(), m.self, "--parent")
	_, err := parent.StdinPipe()
	require.NoError(t, err)
	stdout, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan())
	addr := lines.Text()
	require.NoError(t, ping(t.Context(), addr))

	require.NoError(t, parent.Process.Kill())
	require.Error(t, parent.Wait())
	assert.Eventually(t, func() bool { return ping(t.Context(), addr) != nil }, time.Minute, 10*time.Millisecond)
}
