package harness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A Spinner is a workload that wants a whole CPU. Its checks hold on a busy machine: they read what the kernel
// was told and what it has counted, and set no floor on what the spinner gets.
type Spinner struct {
	s *Sandbox
	// Args and Script are two forms of its command, which the test runs in a container.
	Args   []string
	Script string

	end string
}

// Spinner returns the command of one that has a name and some flags of the workload. It starts nothing.
func (s *Sandbox) Spinner(name string, flags ...string) *Spinner {
	end := name + ".end"
	args := slices.Concat([]string{Workload}, flags, []string{"-gate", s.Path(end), "hog"})
	return &Spinner{s: s, Args: args, Script: strings.Join(args, " "), end: end}
}

// Stop has it exit with 0.
func (p *Spinner) Stop() { p.s.Write(p.end, "") }

func (p *Spinner) pid() int {
	p.s.Helper()
	return p.s.OnlyProcess(p.Script)
}

// Cgroup waits for it to run, and returns its cgroup of the CPU controller.
func (p *Spinner) Cgroup() Cgroup {
	p.s.Helper()
	return p.s.CgroupOf(p.pid(), "cpu")
}

// Clock waits for it to run, and returns a function that reads the seconds of CPU that it has used.
func (p *Spinner) Clock() func() float64 {
	p.s.Helper()
	pid := p.pid()
	return func() float64 { return p.s.CPUSeconds(pid) }
}

// CPUSeconds is what a process has used, without its children.
func (s *Sandbox) CPUSeconds(pid int) float64 {
	s.Helper()
	const scheduledTime = 2
	clock := int32(^pid<<3 | scheduledTime) // as clock_getcpuclockid makes it
	var used unix.Timespec
	s.Must(unix.ClockGettime(clock, &used))
	return time.Duration(used.Nano()).Seconds()
}

// tightest returns the one with the lowest cap of the container's cgroup, its class's and the node's.
func (p *Spinner) tightest() (found Cgroup, limit Bandwidth) {
	p.s.Helper()
	own := p.Cgroup()
	for _, cgroup := range []Cgroup{own, own.Parent(), own.Parent().Parent()} {
		if b := cgroup.Bandwidth(); limit.Quota == 0 || b.Quota > 0 && b.Cores() < limit.Cores() {
			found, limit = cgroup, b
		}
	}
	return found, limit
}

// Cap is the lowest that applies to it, in cores, or 0 if there is none.
func (p *Spinner) Cap() float64 {
	p.s.Helper()
	_, limit := p.tightest()
	return limit.Cores()
}

// IsUncapped expects no quota to apply to it.
func (p *Spinner) IsUncapped() {
	p.s.Helper()
	if cores := p.Cap(); cores != 0 {
		p.s.Errorf("the kernel has a cap of %g cores, want none", cores)
	}
}

// IsHeldTo expects its lowest cap to be so many cores, the kernel to throttle it there, and its use to stay below that.
// Keep the cap small, so that the spinner reaches it on a busy machine too.
func (p *Spinner) IsHeldTo(cores float64) {
	p.s.Helper()
	cgroup, limit := p.tightest()
	if !isBetween(limit.Cores(), 0.999*cores, 1.001*cores) {
		p.s.Fatalf("the kernel has a cap of %g cores, where 0 is none; want %g", limit.Cores(), cores)
	}

	const periods = 5
	throttled := func() float64 { return cgroup.Counter("cpu.stat", "nr_throttled") }
	used := p.Clock()
	// It may start with a period's quota in hand, and with what it has saved.
	inHand := limit.Quota + cgroup.Burst()
	began := time.Now()
	usedBefore := used()
	p.s.Reaches("the throttled periods", throttled, throttled()+periods)
	// A thread can overrun its quota until the next tick, and the kernel takes that out of later periods.
	p.s.Eventually(fmt.Sprintf("use to be within %g cores", cores), func() string {
		spent := used() - usedBefore
		if allowed := cores*time.Since(began).Seconds() + inHand.Seconds(); spent > allowed {
			return fmt.Sprintf("it has used %.3f s of %.3f s", spent, allowed)
		}
		return ""
	})
}
