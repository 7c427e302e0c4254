package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestFilesAndArchivesReachTheWorkDirectory(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Dev(harness.VCores(2), "-Dyarn.nodemanager.local-dirs="+s.Path("one/local")+","+s.Path("two/local"))
	s.Write("private/job.sh", "#!/bin/sh\ncat notes/today 'a b#c' tree/sub/leaf unpacked/sub/leaf; readlink unpacked\n")
	s.Write("private/notes.txt", "note\n")
	s.Write("private/a b#c", "odd\n")
	s.Write("private/tree/sub/leaf", "leaf\n")
	s.Start(nil, "tar", "-C", "private/tree", "-czf", "private/tree.tgz", ".").Exits(0)
	// Root's sources are read as root, although the job runs as nobody.
	s.Must(os.Chmod(s.Path("private"), 0o700))

	out := s.Nmd("run", "-n", "2", "--memory", "64M", "--file", "private/job.sh", "--file", "private/notes.txt#notes/today", "--file", "private/a b#c",
		"--file", "private/tree", "--archive", "private/tree.tgz#unpacked", "--", "./job.sh").Output()
	byTask := map[string]string{}
	for line := range strings.Lines(out) {
		byTask[line[:4]] += line[4:]
	}
	s.Contains(byTask["[0] "], "note\nodd\nleaf\nleaf\n", "/filecache/")
	s.Equal(byTask["[1] "], byTask["[0] "]) // the same link, so it was unpacked once
	s.IsIdle()
}
