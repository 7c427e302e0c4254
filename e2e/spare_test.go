package e2e

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestSpareContainerRunsOnAFullNodeAndIsPromotedInPlace(t *testing.T) {
	s := harness.NewAsRoot(t)
	w := s.Worker(harness.LendingNode...)
	owner := s.Owner("")
	job := s.Task("exec "+s.Holding(1, "end"), "--class", "spare")
	pid := s.OnlyProcess(s.Holding(1, "end"))
	s.Equal(s.Standing(pid), harness.SpareStanding)
	s.Equal(w.Metric("nmd_node_memory_lent_bytes", ""), float64(64<<20))

	s.Wake("owner")
	owner.Exits(0)
	s.StandingBecomes(pid, harness.GuaranteedStanding)
	s.Write("end", "")
	s.Equal(job.Exits(0).Summary().Tasks[0].Class, "batch")
}

func TestKernelKillsASpareContainerForAnOwnerWhileTheNodeIsStopped(t *testing.T) {
	s := harness.NewAsRoot(t)
	w := s.Worker(harness.LendingNode...)
	owner := s.Owner("exec " + s.Holding(230, "end"))
	script := `[ "$NMD_TASK_TRY" = 2 ] && exit; ` + harness.Victim(200)
	job := s.Task(script, "--class", "spare", "--memory", "224M")
	job.Prints("holding", 1)
	w.Daemon.Frozen(func() {
		s.Wake("owner")
		job.AwaitExit()
	})
	owner.Prints("holding", 1)
	s.Write("end", "")
	owner.Exits(0)
	s.Contains(job.Exits(0).Stderr.String(), "evicted by the kernel")
	s.Equal(w.Metric("nmd_node_containers_evicted_total", ""), 1.0)
}
