//go:build suite

// Package console tests the console in Chromium, and the dashboard and alerts in Prometheus.
package console

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m, 1) }
