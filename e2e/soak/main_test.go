//go:build suite

// Package soak keeps a cluster under load and faults for long, and then audits it.
package soak

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, 1) }
