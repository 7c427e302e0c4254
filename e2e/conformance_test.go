package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestExampleInGo(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Contains(s.Conforms(s.Install("executors/gentle", "examples/gentle")), "PASS  the node's limits")
	source, err := os.ReadFile("../examples/gentle/main.go")
	s.Must(err)
	s.AtMost("its lines", float64(strings.Count(string(source), "\n")), 60)
	s.Equal(s.Nmd("run", s.ExecutorsDir(), "-Dnmd.executor.gentle.level=19", "--executor", "gentle", "--", "nice").Output(), "19\n")
}

func TestProcessExecutorPassesTheSuite(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Contains(s.Conforms("process"), "SKIP  memory")
}

func TestSuiteNamesTheFaultOfABrokenExecutor(t *testing.T) {
	t.Parallel()
	for fault, pattern := range map[string]string{
		"ignores-limit": `FAIL  pids +it ignores pids, which it claims: a process capped at 40 started 40 more`,
		"leaks-cgroup":  `FAIL  clean-up +it leaks a cgroup: /sys/fs/cgroup/\S+/container_`,
		"wrong-user":    `FAIL  user +the command runs as the wrong user: its uid is 0`,
		"crashes":       `FAIL  output +the faulty executor failed twice during Prepare.*out of ideas`,
	} {
		t.Run(fault, func(t *testing.T) { harness.NewAsRoot(t).FailsOneCheck(fault, pattern) })
	}
}
