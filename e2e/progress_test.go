package e2e

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nmd/nmd/e2e/harness"
)

func TestProgressOfTasksReachesTheRMAndTerminals(t *testing.T) {
	s := harness.New(t)
	s.Dev(harness.WithoutCgroups, harness.VCores(4))
	job := []string{"run", "-n", "2", "--memory", "64M", "--", "sh", "-c",
		`[ $NMD_TASK_INDEX = 0 ] || { echo 0.5 >"$NMD_PROGRESS_FILE"; ` + s.Until("gate") + `}; echo over`}
	const bar = "[##################......]  75 %  1 of 2 done, 1 running"

	piped := s.Nmd(job...).Prints("over", 1)
	app := latestApp(s)
	bothPath, both := s.Terminal(80)
	onBoth := s.Redirected(">"+bothPath+" 2>&1", job...)
	narrowPath, narrow := s.Terminal(33)
	onStderr := s.Redirected("2>"+narrowPath, job...)
	waitPath, waitScreen := s.Terminal(80)
	waiting := s.Redirected("2>"+waitPath, "app", "wait", app)

	s.Becomes(both.String, bar)
	s.Becomes(narrow.String, bar[:32])
	s.Becomes(waitScreen.String, bar)
	s.Becomes(func() string { return fmt.Sprint(jobStatus(s, app).Progress) }, "0.75")
	s.Contains(s.Nmd("app", "status", app).Output(), "1 of 2 done, 1 running")
	stoppedPath, stoppedScreen := s.Terminal(80)
	stopped := s.Redirected("2>"+stoppedPath, "app", "wait", app)
	s.Becomes(stoppedScreen.String, bar)
	stopped.Signal(unix.SIGINT)
	stopped.Exits(130)
	s.Eventually("the bar to be erased", func() string { return harness.Visible(stoppedScreen.String()) })
	s.Write("gate", "")

	const output = "[0] over\n[1] over\n"
	s.Equal(piped.Output(), output)
	s.Equal(strings.ContainsAny(piped.Stderr.String(), "\r\x1b#"), false)
	s.Equal(onStderr.Output(), output)
	s.Equal(strings.Contains(narrow.String(), "done"), false)
	onBoth.Exits(0)
	s.Becomes(both.String, "2 tasks")
	beforeSummary, _, _ := strings.Cut(harness.Visible(both.String()), "nmd: ")
	s.Equal(beforeSummary, output)
	waiting.Exits(0)
	s.Eventually("the bar to be erased", func() string { return harness.Visible(waitScreen.String()) })
}
