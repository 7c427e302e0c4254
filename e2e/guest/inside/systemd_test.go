//go:build suite

package inside

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestExplicitHierarchy(t *testing.T) {
	s := harness.New(t)
	const key = "-Dyarn.nodemanager.linux-container-executor.cgroups.hierarchy="
	rm := s.RM(nil)
	s.UseRM(rm.Ready("rm"))
	node := s.Node(nil, "first", rm, key+"hadoop/yarn")
	node.Ready("node")
	s.Node(nil, "second", rm, key+"/hadoop/yarn").Fails(1, "another nmd is using it")

	spinner := s.Spinner("loop")
	job := s.Task("cat /proc/self/cgroup; exec "+spinner.Script, "--cpus", "0.2")
	spinner.IsHeldTo(0.2)
	spinner.Stop()
	s.Contains(job.Output(), ":/hadoop/yarn/batch/container_")

	s.OwnsCgroup("hadoop")
	s.Contains(strings.Join(s.Cgroups(), "\n"), "/hadoop/yarn/batch")
	node.Stop()
	s.Equal(strings.Join(s.Cgroups(), "\n"), "")
}

func TestOrdinaryUserIsToldWhyThereAreNoLimitsOnV1(t *testing.T) {
	s := harness.New(t)
	s.Contains(s.LoginShell("tester", harness.Nmd+" run -- echo ran").Exits(125).Stderr.String(), "cannot enforce limits", "cgroup v2")
}

func TestOrdinaryUserGetsLimitsOnV2(t *testing.T) {
	s := harness.New(t)
	run := func(args string) *harness.Process { return s.LoginShell("tester", harness.Nmd+" run "+args) }
	first, second := s.Spinner("first"), s.Spinner("second")
	runs := []*harness.Process{run("--cpus 0.2 -- " + first.Script), run("--cpus 0.1 -- " + second.Script)}
	first.IsHeldTo(0.2)
	second.IsHeldTo(0.1)
	s.Contains(run("-- sh -c 'id -un; cat /proc/self/cgroup'").Output(), "tester\n", "/user@1000.service/", ".scope/nmd-", "/batch/container_")
	s.Contains(run(fmt.Sprintf("--memory 64M -- %s -bytes %d alloc", harness.Workload, 150<<20)).Exits(137).Stderr.String(), "out of memory")
	// Debian delegates cpu, memory and pids to users, but not io.
	run("--write-bps 10M -- echo ran").Fails(125, "cannot enforce io.write-bps", "Delegate=cpu memory io pids cpuset")
	first.Stop()
	second.Stop()
	for _, run := range runs {
		run.Exits(0)
	}
}

func TestLimitsSurviveDaemonReload(t *testing.T) {
	s := harness.New(t)
	spinner := s.Spinner("loop")
	s.Task(spinner.Script, "--cpus", "0.2")
	s.Shell("systemctl daemon-reload")
	spinner.IsHeldTo(0.2)
}

func TestNodeWithoutSystemdOnV2(t *testing.T) {
	s := harness.New(t)
	// In a delegated unit, with systemd hidden, nmd is as it would be in a container of its own.
	hidden := func(script string) *harness.Process {
		return s.Start(nil, "systemd-run", "--quiet", "--scope", "--property=Delegate=yes", "--", "unshare", "--mount", "sh", "-c", "mount -t tmpfs none /run/systemd; "+script)
	}
	spinner := s.Spinner("loop")
	alone := hidden(fmt.Sprintf(`exec %s run --cpus 0.2 -- sh -c 'cat /proc/self/cgroup; exec %s'`, harness.Nmd, spinner.Script))
	spinner.IsHeldTo(0.2)
	spinner.Stop()
	s.Contains(alone.Output(), "/run-", ".scope/nmd-")
	s.Equal(strings.Contains(alone.Stderr.String(), "warning"), false)
	hidden(harness.Nmd+" run -- true; exit $?").Fails(125, "shares", "start it alone")
}
