//go:build suite

package timeouts

import (
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestJobThatEndsWithinASecondDrawsNoBar(t *testing.T) {
	s := harness.New(t)
	s.Dev(harness.WithoutCgroups)
	quickPath, quick := s.Terminal(80)
	s.Redirected("2>"+quickPath, "run", "--", "true").Exits(0)
	s.Becomes(quick.String, "nmd: exit 0")
	s.Equal(strings.Contains(quick.String(), "\x1b"), false)
}
