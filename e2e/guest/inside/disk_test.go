//go:build suite

package inside

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/nmd/nmd/e2e/guest"
	"github.com/nmd/nmd/e2e/harness"
)

func TestIOWeightSharesAContendedDiskOrIsRefused(t *testing.T) {
	s := harness.New(t)
	s.Shell(`mkfs.ext4 -qF $1; mkdir $2; mount $1 $2; modprobe bfq; echo none >/sys/block/vde/queue/scheduler`, guest.SlowDisk, s.Path("slow"))
	t.Cleanup(func() { _ = syscall.Unmount(s.Path("slow"), 0) })
	s.Dev(harness.VCores(2), "-Dyarn.nodemanager.local-dirs="+s.Path("slow/local"))
	s.Nmd("run", "--io-weight", "25", "--", "true").Fails(125, "disk vde would ignore it", "echo bfq >/sys/block/vde/queue/scheduler")

	s.Shell(`echo bfq >/sys/block/vde/queue/scheduler`)
	load := fmt.Sprintf("exec %s -bytes %d -block 65536 -threads 4 -for 8s -gate %s churn", harness.Workload, 8<<20, s.Path("gate"))
	light, heavy := s.Task(load, "--io-weight", "25"), s.Task(load, "--io-weight", "100")
	light.Prints("churning", 1)
	heavy.Prints("churning", 1)
	s.Write("gate", "")
	s.AtLeast("reads with weight 100 over those with 25", heavy.Measurement()/light.Measurement(), 2)
}
