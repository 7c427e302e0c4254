//go:build suite

package timeouts

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestNodeThatWasGivenUpResyncsAndEndsWhatWasReplaced(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Write("conf/yarn-site.xml", harness.Site("yarn.nm.liveness-monitor.expiry-interval-ms", "6000", "yarn.resourcemanager.am.max-attempts", "1"))
	w := s.Worker()
	lost := s.Task("sleep 600")
	w.Daemon.Frozen(func() { s.Becomes(w.StateAtRM, "LOST") })
	w.Daemon.Prints("registering again", 1)
	lost.AwaitExit()
	s.Equal(s.Nmd("run", "--", "echo", "again").Output(), "again\n")
}
