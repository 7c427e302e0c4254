//go:build suite

package accuracy

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestAdaptiveModeHoldsBackOnlyTheSpinnerEvenWithoutADaemon(t *testing.T) {
	s := harness.NewAsRoot(t)
	all := float64(runtime.NumCPU())
	w := s.Worker(harness.CountThreads, "-Dnmd.cpu.mode=adaptive", harness.VCores(5))
	hogGate, spinGate := "-gate="+s.Path("hogs"), "-gate="+s.Path("spin")
	small, large := startTracer(s, "--", everyCPU, hogGate), startTracer(s, "--vcores", "2", "--", everyCPU, hogGate)
	service := startTracer(s, "--class", "latency", "--", everyCPU, "-duty=0.05")
	spinner := startTracer(s, "--class", "latency", "--", everyCPU, spinGate)
	judge := func(when string, during window) {
		calm, spun := service.cores(during), spinner.cores(during)
		// Its soft share is a quarter of what the service leaves, and its allotment a fifth of all.
		s.AtMost("the spinner's cores "+when, spun, 1.1*(all-calm)/4)
		s.AtLeast("the same", spun, 0.85*all/5)
		s.AtMost("the longest stall of a hog", max(small.longestStall(during), large.longestStall(during)), 0.5)
		s.AtLeast("the part of the machine that they use", during.partUsed(calm+spun+small.cores(during)+large.cores(during)), 0.8)
	}

	s.Write("spin", "")
	s.AtLeast("the spinner's part of an idle machine", spinner.part(windowIn(s, 2, 2)), 0.5)
	s.Equal(w.Metric("nmd_container_cpu_over_allotment", spinner.id), 1.0)
	throttledBefore := service.container().Usage.ThrottledPeriods
	s.Write("hogs", "")
	judge("beside hogs", windowIn(s, 0.5, 10))

	// The daemon dies while the spinner is calm, and so is trusted.
	s.Must(os.Remove(s.Path("spin")))
	s.Becomes(func() string { return fmt.Sprint("over ", w.Metric("nmd_container_cpu_over_allotment", spinner.id)) }, "over 0")
	w.Down(syscall.SIGKILL)
	s.Write("spin", "")
	judge("with no daemon", windowIn(s, 0.2, 10))

	// Now it dies while the spinner has the whole machine.
	w.Up()
	s.Equal(service.container().Usage.ThrottledPeriods, throttledBefore)
	s.Must(os.Remove(s.Path("hogs")))
	s.AtLeast("the spinner's part once the hogs rest", spinner.part(windowIn(s, 2, 2)), 0.5)
	w.Down(syscall.SIGKILL)
	s.Write("hogs", "")
	late := windowIn(s, 0.5, 5)
	s.AtMost("the spinner's cores after a death in mid-loan", spinner.cores(late), 1.1*all/4)
	s.AtMost("the longest stall of a hog", max(small.longestStall(late), large.longestStall(late)), 0.5)
	w.Up()
}

func TestAdaptiveModePutsAServiceFirstWithOrWithoutIdle(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Dev(harness.CountThreads, harness.VCores(4))
	startTracer(s, "--vcores", "3", "--", fmt.Sprint("-threads=", 4*runtime.NumCPU()))
	// A spike must outlast one turn on the CPU, or it gets through in soft mode too, and must fit in its allotment.
	stretch := func() float64 {
		return s.Nmd("run", "--class", "latency", "--", harness.Workload, "-work=30ms", "spikes").Measurement()
	}
	s.AtLeast("soft: how much longer a spike takes beside a hog", stretch(), 1.5)
	s.Nmd("cpu", "set", "adaptive").Exits(0)
	s.AtMost("adaptive: the same", stretch(), 1.2)
	s.Write("conf/yarn-site.xml", harness.Site("nmd.cpu.use-idle", "false"))
	s.Nmd("node", "reload", "--node", s.Nodes()[0].HTTPAddress).Exits(0)
	s.AtMost("adaptive by weights: the same", stretch(), 1.4)
}

// Left to itself, the kernel would give these two about a CPU each.
func TestAdaptiveModeKeepsTheRatiosWithinBatch(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Dev("-Dnmd.cpu.mode=adaptive", harness.VCores(5), "-Dyarn.nodemanager.resource-monitor.interval-ms=1000")
	startTracer(s, "--class", "latency", "--", everyCPU, "-duty=0.05")
	s.Write("busy", "")
	one, three := startTracer(s, "--", everyCPU), startTracer(s, "--vcores", "3", "--", everyCPU, "-gate="+s.Path("busy"))
	during := windowIn(s, 4, 6)
	s.Within("3 vcores against 1", three.cores(during)/one.cores(during), 3, 0.25)
	s.AtLeast("their part of the machine", during.partUsed(three.cores(during)+one.cores(during)), 0.75)
	s.Must(os.Remove(s.Path("busy")))
	s.AtLeast("the part of the one that is left", one.part(windowIn(s, 2, 2)), 0.6)
}

func TestNodeWideLimitDoesNotFreezeAnAdaptiveService(t *testing.T) {
	s := harness.NewAsRoot(t)
	limit := float64(runtime.NumCPU()) / 2
	s.Dev(harness.CountThreads, "-Dnmd.cpu.mode=adaptive", "-D"+harness.PercentKey+"=50", harness.VCores(4))
	// On cgroup v1 a cap of its own would keep the group's from going lower.
	hog := startTracer(s, "--vcores", "2", "--cpus", "100", "--", everyCPU)
	service := startTracer(s, "--class", "latency", "--vcores", "2", "--", everyCPU, "-duty=0.1")
	during := windowIn(s, 3, 5)
	s.Within("cores for both", hog.cores(during)+service.cores(during), 0.97*limit, 0.06)
	s.AtLeast("the service's cores", service.cores(during), 0.18*limit)
	s.AtMost("the part of its tenths of a second with a stall", service.stalledShare(during, 0.04), 0.2)

	s.Nmd("cpu", "set", "soft").Exits(0)
	during = windowIn(s, 0.5, 3)
	s.Within("soft: cores for both", hog.cores(during)+service.cores(during), limit, 0.1)
	s.AtLeast("soft: the part with a stall", service.stalledShare(during, 0.04), 0.5)
}
