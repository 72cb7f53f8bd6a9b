// Package spannertest gives each test a fresh database on Google's Spanner
// emulator, behind a proxy of its own. It is safe for parallel tests.
package spannertest

import (
	"context"
	"os"
	"sync"
	"testing"

	"cloud.google.com/go/spanner"
	"github.com/stretchr/testify/require"
	"google.golang.org/api/option"

	"github.com/kinespan/kinespan/internal/emulator"
	"github.com/kinespan/kinespan/internal/spannerproxy"
)

// shared is the test binary's one emulator, started by the first test that needs it.
var shared struct {
	once     sync.Once
	emulator *emulator.Emulator
	err      error
}

// Main runs the tests, stops the emulator and exits. Call it from TestMain:
// only on Linux does the emulator end with the process anyway.
func Main(m *testing.M) {
	code := m.Run()
	Stop()
	os.Exit(code)
}

// Stop stops the emulator, for a TestMain that has more to do than [Main].
func Stop() {
	if shared.emulator != nil {
		shared.emulator.Close()
	}
}

// EmulatorAddr returns the address of the bare emulator, which it starts if need be.
func EmulatorAddr(t testing.TB) string {
	t.Helper()
	shared.once.Do(func() { shared.emulator, shared.err = emulator.Start(context.Background()) })
	require.NoError(t, shared.err)
	return shared.emulator.Addr
}

// DB is a database that lasts as long as its test. Its helpers fail that test
// on any error, and use Check.
type DB struct {
	// Name is projects/P/instances/I/databases/D.
	Name string
	// Addr is the proxy's host:port, for the code under test.
	Addr string
	// Proxy injects faults, and reports what the code under test did.
	Proxy *spannerproxy.Proxy
	// Client goes through the proxy, for the code under test.
	Client *spanner.Client
	// Check is for the test's own reads and writes. Faults, latency, counts
	// and the audit leave it out.
	Check *spanner.Client

	t testing.TB
}

// New returns a fresh GoogleSQL database in which ddl has been run.
func New(t testing.TB, ddl ...string) *DB {
	t.Helper()
	return newDB(t, emulator.GoogleSQL, ddl)
}

// NewPostgres returns a fresh PostgreSQL-dialect database in which ddl has been run.
func NewPostgres(t testing.TB, ddl ...string) *DB {
	t.Helper()
	return newDB(t, emulator.PostgreSQL, ddl)
}

func newDB(t testing.TB, dialect emulator.Dialect, ddl []string) *DB {
	t.Helper()
	backend := EmulatorAddr(t)
	name, err := emulator.CreateDatabase(t.Context(), backend, dialect, ddl...)
	require.NoError(t, err)
	// A test may have dropped the database itself.
	t.Cleanup(func() { _ = emulator.DropDatabase(context.Background(), backend, name) })

	proxy, err := spannerproxy.Start(backend, spannerproxy.Options{})
	require.NoError(t, err)
	t.Cleanup(proxy.Close)

	db := &DB{Name: name, Addr: proxy.Addr(), Proxy: proxy, t: t}
	db.Client = db.NewClient()
	db.Check = db.connect(proxy.PlainAddr())
	return db
}

// NewClient returns one more client like Client, closed when the test ends.
func (db *DB) NewClient() *spanner.Client {
	db.t.Helper()
	return db.connect(db.Addr)
}

func (db *DB) connect(addr string) *spanner.Client {
	db.t.Helper()
	client, err := emulator.NewClient(context.Background(), addr, db.Name)
	require.NoError(db.t, err)
	db.t.Cleanup(client.Close)
	return client
}

// ClientOptions points a data or admin client at the proxy. A data client
// needs DisableNativeMetrics too: see [emulator.ClientOptions].
func (db *DB) ClientOptions() []option.ClientOption { return emulator.ClientOptions(db.Addr) }

// Env returns the NAME=value pairs that point a child process at the database.
func (db *DB) Env() []string {
	return []string{"SPANNER_EMULATOR_HOST=" + db.Addr, "SPANNER_DATABASE=" + db.Name}
}
