// Package e2e is the part of the gate that runs the real nmd binary. Its tests run side by side and must pass on a
// busy machine, so they wait for events, and judge neither a time nor a share of the machine. They need no program
// beyond Go and those of a base system. The directories below hold the named suites.
package e2e

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

// The tests wait for most of their time, so more of them run at once than a small machine has cores.
const sideBySide = 8

func TestMain(m *testing.M) { harness.Main(m, sideBySide) }
