//go:build suite

// Package executors tests the executors that need other programs, and the authors' guide.
package executors

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, 1) }
