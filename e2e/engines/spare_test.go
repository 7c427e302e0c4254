//go:build suite

package engines

import (
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/e2e/harness/jvm"
	"github.com/nmd/nmd/internal/testenv/hadooppeer"
)

// The owner and the two masters book the whole node, and the owner alone leaves less than half of the margin.
// Spark is told to give up at its first failed executor.
func TestSparkRunsInSpareRoomAndAnEvictionIsNoFailure(t *testing.T) {
	s := newSparkSandbox(t)
	dev := s.Dev(harness.VCores(2), "-Dyarn.nodemanager.resource.memory-mb=4032",
		"-Dnmd.queue.root.default.spare=true", "-Dnmd.spare.margin-percent=50")
	owner := s.Task(s.Asleep("owner")+"exec "+s.Holding(3040, "end"), "--memory", "3072M")
	options := []string{"--executor-memory", "512m", "--conf", "spark.executor.maxNumFailures=1"}
	submit := jvm.SubmitWordCount(s, dev.Ready("conf"), options).Prints("paused", 1)
	var standings []string
	for pid, command := range s.Processes("_000002") {
		if strings.HasPrefix(command, hadooppeer.Java) {
			standings = append(standings, s.Standing(pid))
		}
	}
	s.Equal(strings.Join(standings, "; "), harness.SpareStanding)

	s.Wake("owner")
	submit.Prints("was preempted", 1)
	owner.Prints("holding", 1)
	s.Write("end", "")
	owner.Exits(0)
	s.Write("gate", "")
	result := jvm.RightCount(s, submit.Output())
	if result.After == result.Before {
		s.Errorf("the executor in %s was not replaced", result.Before)
	}
	s.Nmd("app", "wait", result.App).Exits(0)
	s.IsIdle()
}
