//go:build suite

// Package packages tests the ways to install nmd. The .deb is installed in the guest.
package packages

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, 1) }
