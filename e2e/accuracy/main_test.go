//go:build suite

// Package accuracy measures how closely limits and shares hold. It needs a machine that is otherwise idle.
package accuracy

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, 1) }
