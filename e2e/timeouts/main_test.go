//go:build suite

// Package timeouts tests real timeouts of a few seconds, within which all that is sound must answer.
// A busy machine could trip them.
package timeouts

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, 1) }
