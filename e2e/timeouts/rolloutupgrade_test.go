//go:build suite

package timeouts

import (
	"strings"
	"syscall"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestRolloutUpgradesUnderAnySupervisorAndGivesUpABadBinary(t *testing.T) {
	e := harness.NewFleet(t, 1)
	e.NmdFleet("restart").Fails(1, "nothing would start this node again")
	e.Agents[0].Stop()
	supervisor := e.Start(nil, "sh", append([]string{"-c", `trap 'exit' INT; until "$@"; do sleep 0.1; done`, "sh", harness.Nmd}, append(e.NodeArgs[0], "-Dnmd.fleet.supervised=true")...)...)
	supervisor.Ready("node")
	long := e.Task(e.Counting())
	running := func() string {
		var nodes []struct{ Binary string }
		e.NmdFleet("nodes", "--json").Decode(&nodes)
		return nodes[0].Binary
	}

	e.NmdFleet("restart", "--watch", "0s").Exits(0)
	supervisor.Prints("msg=ready", 2)
	long.GoesOn()

	e.NmdFleet("upgrade", "--binary", harness.Nmd, "--sha256", strings.Repeat("0", 64)).Fails(1, "the checksum is wrong")
	e.Contains(e.UpgradeTo(e.Write("old", "#!/bin/sh\necho no such key >&2; exit 1")).Exits(1).Stdout.String(), `"nmd config check" failed`, "| no such key")
	e.Equal(strings.Count(supervisor.Stderr.String(), "exiting for a rollout"), 1)

	e.UpgradeTo(harness.Nmd).Exits(0)
	upgraded := running()
	e.Equal(len(upgraded), 64)
	long.GoesOn()
	for _, instead := range []string{"exit 1", "exec sleep 600"} {
		e.UpgradeTo(e.Impostor(instead), "--timeout", "12s").Fails(1, "did not come up", "it was rolled back")
		e.Equal(running(), upgraded)
		long.GoesOn()
	}

	e.NmdFleet("rollback", "5").Exits(0)
	e.Equal(running(), "")
	e.Write("end", "")
	long.Exits(0)
	long.CountedEveryLine()
	supervisor.Signal(syscall.SIGINT)
	supervisor.Wait()
}
