//go:build suite

package accuracy

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestBurstLetsASpikeThroughButNotALoop(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Dev("-Dnmd.cpu.period=200ms")
	// A spike needs 80 ms, and a period gives 50.
	under := func(burst string, load ...string) float64 {
		return s.Nmd(append([]string{"run", "--cpus", "0.25", "--cpu-burst", burst, "--", harness.Workload}, load...)...).Measurement()
	}
	s.AtLeast("a spike's time over its CPU time, with no burst", under("0", "spikes"), 1.8)
	s.AtMost("the same with a burst", under("50ms", "spikes"), 1.4)
	s.Within("cores for a loop with a burst", under("50ms", "spin"), 0.25, 0.1)
}
