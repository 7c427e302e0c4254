//go:build suite

package timeouts

import (
	"os"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestABadExecutorHarmsNoOther(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Install("executors/sound", "e2e/faulty")
	flags := []string{s.ExecutorsDir(), "-Dnmd.executors.allowed=*", "-Dnmd.executors.call-timeout-ms=3000", harness.VCores(8)}
	for _, fault := range []string{"hangs", "crashes", "babbles"} {
		s.Shell(`cp executors/sound "executors/$1"`, fault)
		flags = append(flags, "-Dnmd.executor."+fault+".fault="+fault)
	}
	for name, script := range map[string]string{"rubbish": "echo Loading...", "future": "echo '1|2|unix|/none|grpc'", "silent": ":"} {
		s.Must(os.Chmod(s.Write("executors/"+name, "#!/bin/sh\n"+script+"\nsleep 600\n"), 0o755))
	}
	w := s.Worker(flags...)
	bystander := s.Task(s.Counting(), "--executor", "sound")

	hung := s.Nmd("run", "--executor", "hangs", "--", "true")
	s.RefusesExecutor("crashes", "the crashes executor failed twice during Prepare", "out of ideas")
	s.RefusesExecutor("rubbish", `it printed "Loading..." where its handshake should be`)
	s.RefusesExecutor("future", "it speaks version 2 of the executor protocol, and this nmd speaks version 1")
	s.RefusesExecutor("silent", "it hangs")
	s.Nmd("run", "--executor", "babbles", "--", "true").Exits(0)
	s.Nmd("run", "--executor", "sound", "--", "true").Exits(0)
	s.Contains(hung.Exits(125).Stderr.String(), "the hangs executor hangs: twice it did not answer Prepare within 3s")
	w.Daemon.Prints("back-off=100ms", 1)
	s.Equal(w.StateAtRM(), "RUNNING")

	s.Write("end", "")
	bystander.Exits(0)
	bystander.CountedEveryLine()
}

func TestSuiteNamesAnExecutorThatHangs(t *testing.T) {
	harness.NewAsRoot(t).FailsOneCheck("hangs", `FAIL  output +the faulty executor hangs: twice it did not answer Prepare within 3s`, "--timeout", "3s")
}
