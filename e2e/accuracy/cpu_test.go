//go:build suite

package accuracy

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestCPUsFlagCapsASpinLoop(t *testing.T) {
	s := harness.NewAsRoot(t)
	run := s.Nmd("run", "--cpus", "0.3", "--", harness.Workload, "-for", "5s", "spin")
	s.Within("cores by the workload's count", run.Measurement(), 0.3, 0.1)

	summary := regexp.MustCompile(`([\d.]+) cores used of 0.3, throttled for ([\d.]+) s`).FindStringSubmatch(run.Stderr.String())
	if summary == nil {
		t.Fatalf("no summary: %s", run)
	}
	used, _ := strconv.ParseFloat(summary[1], 64)
	s.Within("cores in the summary", used, 0.3, 0.1)
	if throttled, _ := strconv.ParseFloat(summary[2], 64); throttled < 3 {
		t.Errorf("a loop held to 0.3 for 5.5 s was throttled for only %g s", throttled)
	}
}

func TestStrictModeGivesVCoresTheirPartOfYARNsCores(t *testing.T) {
	s := harness.NewAsRoot(t)
	cores := s.Cores()
	// YARN gets half of the cores, and each vcore is a fifth of a core.
	s.Dev("-Dnmd.cpu.mode=strict", "-D"+harness.PercentKey+"=50", fmt.Sprintf("-D%s=%g", harness.VCoresKey, 5*cores))
	perVCore := cores * 0.5 / (5 * cores)
	one := s.Nmd("run", "--", harness.Workload, "spin")
	three := s.Nmd("run", "--vcores", "3", "--", harness.Workload, "spin")
	s.Within("cores for 1 vcore", one.Measurement(), perVCore, 0.1)
	s.Within("cores for 3 vcores", three.Measurement(), 3*perVCore, 0.1)

	looser := s.Nmd("run", "--vcores", "2", "--cpus", "0.9", "--cpu-mode", "soft", "--", harness.Workload, "spin")
	tighter := s.Nmd("run", "--vcores", "3", "--cpus", "0.15", "--", harness.Workload, "spin")
	s.Within("cores for an application that tries to loosen its limit", looser.Measurement(), 2*perVCore, 0.1)
	s.Within("cores for one that tightens it", tighter.Measurement(), 0.15, 0.1)
}

func TestHadoopsKeysChooseTheMode(t *testing.T) {
	s := harness.NewAsRoot(t)
	// Only the size of the node is added, so that a vcore is less than one thread can use.
	spin := []string{"run", fmt.Sprintf("-D%s=%g", harness.VCoresKey, 4*s.Cores()), "--", harness.Workload, "-pin", "-for", "3s", "spin"}

	s.Write("conf/yarn-site.xml", harness.Site(harness.HadoopCgroups...))
	soft := s.Nmd(spin...)
	s.Within("cores in soft mode", soft.Measurement(), 1, 0.1)
	if strings.Contains(soft.Stderr.String(), "warning") {
		t.Errorf("a sound file drew a warning: %s", soft)
	}

	s.Write("conf/yarn-site.xml", harness.Site(append(harness.HadoopCgroups, harness.StrictKey, "true")...))
	s.Within("cores in strict mode", s.Nmd(spin...).Measurement(), 0.25, 0.1)
}

func TestSoftModeSharesAContendedCoreByVCores(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Dev(harness.VCores(4))
	spin := []string{"--memory", "64M", "--", harness.Workload, "-pin", "-gate", s.Path("gate"), "-for", "5s", "spin"}
	one := s.Nmd(append([]string{"run", "--vcores", "1"}, spin...)...).Prints("spinning", 1)
	three := s.Nmd(append([]string{"run", "--vcores", "3"}, spin...)...).Prints("spinning", 1)
	s.Write("gate", "")
	s.Within("3 vcores against 1", three.Measurement()/one.Measurement(), 3, 0.1)
	s.Within("cores for both", three.Measurement()+one.Measurement(), 1, 0.1)

	s.Within("cores for 1 vcore alone", s.Nmd("run", "--", harness.Workload, "-pin", "-for", "3s", "spin").Measurement(), 1, 0.1)
	s.Within("cores for 1 vcore that asks for strict", s.Nmd("run", "--cpu-mode", "strict", "--", harness.Workload, "-threads", "4", "-for", "3s", "spin").Measurement(), s.Cores()/4, 0.1)
}

func TestPercentageLimitHoldsAllContainersTogether(t *testing.T) {
	s := harness.NewAsRoot(t)
	cores := s.Cores()
	percent := max(1, int(50/cores))
	// A cap above the node's is one that cgroup v1 would reject.
	run := s.Nmd("run", "-n", "2", "--memory", "64M", "--cpus", "5", fmt.Sprintf("-D%s=%d", harness.PercentKey, percent), harness.VCores(2), "--", harness.Workload, "-gate", s.Path("gate"), "spin")
	run.Prints("spinning", 2)
	s.Write("gate", "")
	each := run.Measurements()
	s.Within("cores for two soft containers", each[0]+each[1], cores*float64(percent)/100, 0.1)
}

func TestHadoopPeriodReachesTheKernel(t *testing.T) {
	s := harness.NewAsRoot(t)
	// The workload cannot read its clock while it is stalled, which can stretch the window by half a second.
	run := s.Nmd("run", "--json", "--cpus", "0.5", "-Dnmd.cpu.period=hadoop", "--", harness.Workload, "-for", "10s", "spin")
	s.Within("cores", run.Measurement(), 0.5, 0.1)
	if usage := run.Summary().Tasks[0].Usage; float64(usage.Periods) > usage.WallSeconds+2 {
		t.Errorf("%d periods in %.1f s are not periods of a second", usage.Periods, usage.WallSeconds)
	}
}

func TestMasterStaysResponsiveOnASaturatedStrictNode(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Write("conf/yarn-site.xml", harness.Site(append(harness.HadoopCgroups, harness.StrictKey, "true")...))
	s.Dev(harness.VCores(4))
	// Three hogs hold their vcores throughout. The master must pass the fourth from task to task.
	const tasks = 8
	gate := s.Path("gate")
	script := fmt.Sprintf(`[ $NMD_TASK_INDEX -lt 3 ] && exec %[1]s -threads 2 -gate %[2]s -for 1ms spin; exec %[1]s -threads 2 -for 1ms spin`, harness.Workload, gate)
	run := s.Nmd("run", "--json", "-n", strconv.Itoa(tasks), "--memory", "64M", "--", "sh", "-c", script)
	run.Prints("spinning", tasks)
	s.Write("gate", "")
	summary := run.Exits(0).Summary()

	hog, master := summary.Tasks[0], s.Status(summary.ID).Containers[0]
	t.Logf("the master was throttled in %d periods, and a hog in %d", master.Usage.ThrottledPeriods, hog.Usage.ThrottledPeriods)
	s.Equal(master.VCores, 0)
	s.Equal(master.Limits.CPUCores, hog.Limits.CPUCores)
	if hog.Usage.ThrottledPeriods == 0 {
		t.Error("the node was not saturated")
	}
	// The master meets its quota while it starts. Later it should be waiting for news, not polling.
	if master.Usage.CPUSeconds > hog.Usage.CPUSeconds/2 {
		t.Errorf("the master used %.2f s of CPU, and a hog %.2f s", master.Usage.CPUSeconds, hog.Usage.CPUSeconds)
	}
}

func TestCPUSetTakesEffectAtOnce(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Worker(s.VCoresPerCore(4))
	loop := startTracer(s)
	// Each window starts with the command's reply, so a late effect shows in the mean.
	set := func(args ...string) float64 {
		s.Nmd(append([]string{"cpu", "set"}, args...)...).Exits(0)
		return loop.cores(windowIn(s, 0.1, 2))
	}
	s.Within("cores at first", set(), 1, 0.15)
	s.Within("cores once it is strict", set("strict"), 0.25, 0.15)
	s.Within("cores with a short period and a burst", set("--period", "20ms", "--burst", "1s"), 0.25, 0.15)
	s.Within("cores once it is soft again", set("soft"), 1, 0.15)
}
