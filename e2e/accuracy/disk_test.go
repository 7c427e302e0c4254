//go:build suite

package accuracy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/internal/testenv"
)

func TestDiskThrottlesHoldDirectIO(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Dev()
	for _, c := range []struct {
		flag, operation string
		block, rate     int
	}{
		{"--write-bps=10M", "write", 1 << 20, 10 << 20},
		{"--read-bps=10MiB", "read", 1 << 20, 10 << 20},
		{"--write-iops=50", "write", 4096, 50 * 4096},
		{"--read-iops=50", "read", 4096, 50 * 4096},
	} {
		run := s.Nmd("run", c.flag, "--", harness.Workload, "-bytes", fmt.Sprint(3*c.rate), "-block", fmt.Sprint(c.block), c.operation)
		s.Within("bytes a second under "+c.flag, run.Measurement(), float64(c.rate), 0.15)
		s.Equal(strings.Contains(run.Stderr.String(), "not buffered ones"), c.operation == "write" && !testenv.OnCgroupV2())
	}
}
