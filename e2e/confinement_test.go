package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestContainerCannotLeaveOrEditItsCgroup(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Dev("-Dnmd.cpu.exclusive=asked")
	// It only tries the node's own cgroups, and never with a value that would do harm.
	const script = `before=$(cat /proc/self/cgroup)
		for dir in $(find /sys/fs/cgroup -type d -name "$CONTAINER_ID" 2>/dev/null); do
			echo tried
			for file in "$dir"/../cgroup.procs "$dir"/../../cgroup.procs "$dir"/../tasks; do (echo $$ >"$file") 2>/dev/null && echo "wrote $file"; done
			mkdir "$dir/own" 2>/dev/null && echo "made $dir/own"
			find "$dir" "$dir/.." "$dir/../.." -maxdepth 1 -writable ! -name cgroup.event_control ! -type l
		done
		[ "$before" = "$(cat /proc/self/cgroup)" ] || echo moved
		kill -0 $PPID 2>/dev/null && echo "can signal its shim"
		ls /proc/self/fd | tr -d '\n'`
	said := s.Nmd("run", "--cpus", "0.9", "--pids", "50", "--devices-deny", "/dev/full", "--", "sh", "-c", script).Output()
	s.Contains(said, "tried\n")
	s.Equal(strings.ReplaceAll(said, "tried\n", ""), "0123")
}

func TestContainerCannotReadAnothersFilesOrTokens(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Dev("-Dnmd.users.min-uid=1", harness.VCores(2))
	const secret = "squeamish-ossifrage"
	owner := s.Nobody()
	source := s.Write("theirs/source", secret)
	s.Must(os.Chown(s.Path("theirs"), int(owner.UID), -1))
	s.Must(os.Chmod(s.Path("theirs"), 0o700))
	theirs := s.NmdAs(owner, "run", "--visibility", "private", "--file", source, "--env", "KEY="+secret, "--", "sh", "-c", `echo $KEY | tee own; exec sleep 600`).Prints(secret, 1)
	s.AtLeast("token files that root can find", float64(strings.Count(s.Shell(`find dev -name container_tokens`), "container_tokens")), 2)

	// Its own files have the secret only in two pieces.
	search := `find $0 -type f -readable ! -path "*/usercache/daemon/*" ! -path "$0/bin/*" \( -name container_tokens -o -exec grep -q "$1$2" {} \; \) -print
		grep -ls "$1$2" /proc/[0-9]*/environ; echo searched`
	s.Equal(s.NmdAs(s.Daemon(), "run", "--", "sh", "-c", search, s.Path("dev"), secret[:5], secret[5:]).Output(), "searched\n")
	// Nor does the cache hand out what its source would not.
	s.NmdAs(s.Daemon(), "run", "--visibility", "private", "--file", source, "--", "true").Fails(125, "permission denied")
	theirs.Signal(syscall.SIGINT)
	theirs.Exits(130)
}

func TestDaemonWritesAndDeletesNothingThroughAContainersSymlinks(t *testing.T) {
	s := harness.NewAsRoot(t)
	w := s.Worker("-Dyarn.nodemanager.log.retain-seconds=1", "-Dyarn.nodemanager.localizer.cache.target-size-mb=1")
	s.Write("private/keep/secret", "root's own")
	s.Must(os.Chmod(s.Path("private"), 0o700))
	snapshot := func() string { return s.Shell(`find private -printf '%p %u %m %s %T@\n'`) }
	before, input := snapshot(), s.Write("input", strings.Repeat("x", 2<<20))

	// Each directory that the daemon will fill or delete is swapped for a link to root's.
	for _, swapped := range []string{`"$PWD"`, `"$LOCAL_DIRS"`, `"$LOCAL_DIRS/filecache"`, `"$(dirname "$(readlink input)")"`, `"$LOCAL_USER_DIRS/filecache"`, `"$LOCAL_USER_DIRS/appcache"`} {
		swap := `dir=` + swapped + `; ln -s ` + s.Path("private") + ` "$LOG_DIRS/link"; chmod u+w "$dir"; mv "$dir" "$dir.moved"; ln -s ` + s.Path("private") + ` "$dir" && echo swapped; `
		job := s.Task(swap+s.Until("gate"), "--visibility", "private", "--file", input)
		job.Prints("swapped", 1)
		s.Nmd("run", "--visibility", "private", "--file", s.Write("next", swapped), "--", "true").Wait()
		w.Down(syscall.SIGKILL)
		w.Up()
		s.Nmd("app", "kill", job.App()).Exits(0)
		job.Wait()
		s.Eventually("its logs to go", func() string { return s.Shell(`find node/logs -name link || echo "they are going"`) })
		s.Equal(snapshot(), before)
		s.Shell(`rm -rf node/local/usercache/*`)
	}
}
