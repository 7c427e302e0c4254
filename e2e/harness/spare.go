package harness

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// LendingNode are the flags of a node with room for one container of 256 MiB and two masters. It lends at once.
var LendingNode = []string{
	"-Dyarn.nodemanager.resource.memory-mb=384", VCores(1), "-Dnmd.spare.settling-ms=0",
	"-Dnmd.spare.peak-window-ms=1000",
}

// Holding is the command of a workload that takes some memory, prints "holding", and waits for a file of the sandbox.
func (s *Sandbox) Holding(mib int, gate string) string {
	return fmt.Sprintf("%s -bytes %d -gate %s alloc", Workload, mib<<20, s.Path(gate))
}

// Victim ends a script. It takes some memory, prints "holding", and waits for the kernel to kill it. It has one thread,
// because the kernel can overlook a victim whose first thread has exited, and kill another process too.
func Victim(mib int) string {
	const reader = "{ head -c1 >/dev/null; echo holding; exec sleep 600; } <pipe & "
	return fmt.Sprintf("mkfifo pipe; %sexec dd if=/dev/zero of=pipe bs=%dM count=1 iflag=fullblock", reader, mib)
}

// Asleep is a piece of script that waits for Wake, and uses no CPU at all meanwhile.
func (s *Sandbox) Asleep(name string) string {
	s.Shell(`[ -p "$1" ] || mkfifo -m 666 "$1"`, s.Path(name))
	return "read -r _ <" + s.Path(name) + "; "
}

// Wake waits for a script to be Asleep, and lets it go on.
func (s *Sandbox) Wake(name string) { s.Shell(`echo >"$1"`, s.Path(name)) }

// Owner books a LendingNode full, and runs a script once it gets Wake("owner").
func (s *Sandbox) Owner(script string, flags ...string) Task {
	s.Helper()
	return s.Task(s.Asleep("owner")+script, slices.Concat([]string{"--memory", "256M"}, flags)...)
}

// Standing says how the kernel treats a process, in words such as SpareStanding.
func (s *Sandbox) Standing(pid int) string {
	s.Helper()
	cpu, cgroup := "normal", s.CgroupOf(pid, "cpu")
	if idle, _ := os.ReadFile(cgroup.dir + "/cpu.idle"); string(idle) == "1\n" || cgroup.Weight() <= 0.01 {
		cpu = "idle"
	}
	const whoProcess, classShift, idleClass = 1, 13, 3
	priority, _, _ := unix.Syscall(unix.SYS_IOPRIO_GET, whoProcess, uintptr(pid), 0)
	io := map[bool]string{true: "idle", false: "normal"}[priority>>classShift == idleClass]
	score, err := os.ReadFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid))
	s.Must(err)
	if strings.TrimSpace(string(score)) != "1000" {
		return fmt.Sprintf("%s CPU, %s I/O", cpu, io)
	}
	return fmt.Sprintf("%s CPU, %s I/O, killed first", cpu, io)
}

// What Standing says of the two kinds of container.
const (
	SpareStanding      = "idle CPU, idle I/O, killed first"
	GuaranteedStanding = "normal CPU, normal I/O"
)

// Write changes a setting behind the node's back.
func (c Cgroup) Write(file, value string) { c.s.Must(os.WriteFile(c.dir+"/"+file, []byte(value), 0)) }

// StandingBecomes waits for one.
func (s *Sandbox) StandingBecomes(pid int, want string) {
	s.Helper()
	s.Eventually(want, func() string {
		if got := s.Standing(pid); got != want {
			return got
		}
		return ""
	})
}
