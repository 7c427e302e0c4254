//go:build suite

// Package hadoop tests nmd with Hadoop's own daemons and commands.
package hadoop

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, 1) }
