//go:build suite

package timeouts

import (
	"strings"
	"syscall"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestJobRunsThroughManyRollsOfEveryKey(t *testing.T) {
	s := harness.NewAsRoot(t)
	var every []string
	for _, key := range []string{"container", "nm", "am-rm"} {
		every = append(every, "yarn.resourcemanager."+key+"-tokens.master-key-rolling-interval-secs", "2")
	}
	s.Write("conf/yarn-site.xml", harness.Site(append(every, "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "100")...))
	w := s.Worker(harness.VCores(1))
	run := s.Nmd("run", "-n", "8", "--", "sh", "-c", "sleep 1; echo done")
	w.RM.Prints("rolled a master key", 9)
	w.Down(syscall.SIGKILL) // so that the master has to log in again, and the node to learn the keys
	w.Up()
	s.Equal(strings.Count(run.Output(), "done"), 8)
}
