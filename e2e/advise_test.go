package e2e

import (
	"syscall"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestAdviseFindsAThrottledContainerForItsOwnerOnly(t *testing.T) {
	s := harness.NewAsRoot(t)
	w := s.Worker(harness.SampleOften, harness.VCores(2))
	job := s.Task(s.Spinner("loop").Script, "--cpus", "0.02")
	advise := func() string { return s.Nmd("cpu", "advise", job.App()).Output() }
	s.Contains(s.Nmd("cpu", "advise", s.Nmd("run", "--json", "--", "true").Summary().ID).Output(), "(true): unknown", "too little data")
	s.Becomes(advise, "throttled")

	w.Down(syscall.SIGTERM)
	w.Up()
	s.Contains(advise(), "throttled", "--cpus ")
	s.NmdAs(s.Nobody(), "cpu", "advise", job.App()).Fails(1, "belongs to root")
	s.Equal(s.NmdAs(s.Nobody(), "cpu", "advise", "--json").Output(), "[]\n")
}
