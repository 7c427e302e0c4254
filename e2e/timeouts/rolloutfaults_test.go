//go:build suite

package timeouts

import (
	"strings"
	"syscall"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestRolloutFailsItsStageOnASilentNode(t *testing.T) {
	e := harness.NewFleet(t, 3, harness.WithoutCgroups, "-Dnmd.fleet.agent-expiry-ms=3000")
	file := e.FleetFile("fleet.yaml", "components:\n  db: {hosts: all, install: note install, start: note start, stop: note stop}\n")
	e.Agents[1].Signal(syscall.SIGSTOP)
	e.NmdFleet("apply", "-f", file).Fails(1, "stage 1 (install db) failed on "+e.IDs[1], "silent")
	e.Equal(e.Story(), "install db ×2")
	e.Contains(e.NmdFleet("apply", "-f", file, "--tolerate", "1").Output(), "TIMED_OUT", "1 node failed, which is tolerated")
	e.Equal(e.Story(), "start db ×2")
	e.Contains(e.NmdFleet("plan", "-f", file).Output(), "note: a silent node fails its stage", e.IDs[1])
	e.Contains(e.NmdFleet("apply", "-f", file, "--except", "n2").Output(), "nothing to do")

	e.Agents[1].Kill()
	e.NmdFleet("forget", e.IDs[1]).Exits(0)
	e.Contains(e.NmdFleet("apply", "-f", file).Output(), "nothing to do")
}

func TestRolloutEndsAHungCommandAndAbortReallyStopsOne(t *testing.T) {
	e := harness.NewFleet(t, 1, harness.WithoutCgroups)
	file := e.FleetFile("fleet.yaml", `components:
  db:
    hosts: all
    env: {MARK: $S/stubborn}
    install: trap '' TERM; echo waiting; note install; sleep 600 & wait
`)
	gone := func() string { return e.Leftovers("stubborn") }
	e.NmdFleet("apply", "-f", file, "--timeout", "1s", "--retries", "1").Fails(1, "timed out after 1s")
	e.Equal(strings.Count(e.NmdFleet("status", "1").Output(), "TIMED_OUT: it timed out after 1s\n    | waiting"), 2)
	e.Equal(e.Story(), "install db ×2")
	e.Eventually("the command to go", gone)

	following := e.NmdFleet("apply", "-f", file, "--retries", "5")
	e.Noted("install")
	e.NmdFleet("abort", "2").Exits(0)
	following.Fails(1, "aborted by root")
	e.Eventually("the command to go", gone)
	e.Equal(e.Outcomes(2), "ABORTED")
	e.Equal(e.Story(), "install db ×1")
}
