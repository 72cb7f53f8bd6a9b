package proof

import (
	"testing"

	"github.com/kinespan/kinespan/internal/rig"
	"github.com/kinespan/kinespan/internal/spannertest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// stayLocal keeps this process's Spanner clients from looking for Google's metadata server, which only
// the variable does. Each client's own options still say where it connects.
func stayLocal(t testing.TB) { t.Setenv("SPANNER_EMULATOR_HOST", spannertest.EmulatorAddr(t)) }
