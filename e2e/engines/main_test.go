//go:build suite

// Package engines runs Spark and MapReduce, unchanged, on nmd's RM and node.
package engines

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, 1) }
