//go:build suite

package isolation

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/internal/tool/compare"
)

func TestBatchIsThrottledOnlyWhileAServiceUsesASlowDisk(t *testing.T) {
	s := harness.NewAsRoot(t)
	// No disk is that fast.
	w := s.Worker(harness.VCores(4), "-Dnmd.io.latency-target=10us")
	const create = "dd if=/dev/zero of=file bs=1M count=8 oflag=direct status=none; "
	const read = "dd if=file of=/dev/null iflag=direct status=none "
	// Its rounds are counted in a file, since its output can arrive late.
	log := s.SharedDir("hog") + "/rounds"
	hog := start(s, create+"while "+read+"bs=1M; do echo >>"+log+"; done", "--write-bps", "50M")
	cgroup := cgroupOf(s, hog, "blkio")
	service := start(s, create+s.Until("begin")+"while "+read+"bs=4k count=8; do sleep 0.05; done", "--class", "latency")
	caps := func() string { return cgroup.Read("io.max") }
	if _, err := os.Stat("/sys/fs/cgroup/blkio"); err == nil {
		caps = func() string {
			return cgroup.Read("blkio.throttle.read_bps_device") + cgroup.Read("blkio.throttle.write_bps_device")
		}
	} else if group := cgroupOf(s, service, "blkio").Parent(); group.Has("io.latency") {
		s.Becomes(func() string { return group.Read("io.latency") }, "target=10")
		return
	}

	s.Write("begin", "")
	s.Eventually("both caps to be the least", func() string {
		if now := caps(); strings.Count(now, "4194304") != 2 {
			return "they are " + now
		}
		return ""
	})
	// Three rounds of 8 MiB have at least two whole ones between them.
	rounds := func() float64 {
		lines, _ := os.ReadFile(log)
		return float64(len(lines))
	}
	began, before := time.Now(), rounds()
	s.Reaches("the hog's rounds", rounds, before+3)
	s.AtLeast("seconds for 16 MiB", time.Since(began).Seconds(), 2)

	w.Down(syscall.SIGKILL)
	s.Contains(caps(), "4194304")
	w.Up()
	s.Nmd("kill", service.App()).Exits(0)
	s.Becomes(caps, "52428800")
	s.Equal(strings.Contains(caps(), "4194304"), false)
	s.Nmd("kill", hog.App()).Exits(0)
	hog.Wait()
	s.Contains(hog.Stderr.String(), "slowed down for latency containers")
}

func TestCompareHasMemoryAndDiskHogs(t *testing.T) {
	s := harness.NewAsRoot(t)
	var report compare.Report
	s.Nmd("cpu", "compare", "--json", "--modes", "soft", "--hogs", "1", "--memory-hogs", "1", "--disk-hogs", "1",
		"--duration", "3s", "--html", s.Path("page.html")).Exits(0).Decode(&report)
	result := report.Modes[0]
	for what, figure := range map[string]float64{
		"requests": result.Requests, "batch work": result.BatchRate, "MiB of cache": result.MemoryHogMiB, "MiB of disk": result.DiskHogMiB,
	} {
		s.AtLeast(what, figure, 1)
	}
	s.Contains(s.Read("page.html"), "1 for memory, 1 for disk", "DISK HOGS")
	s.Nmd("cpu", "compare", "--disk-hogs", "-1").Fails(1, "from 0 to 100")
}
