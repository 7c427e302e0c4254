//go:build suite

package accuracy

import (
	"fmt"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestTopShowsUseAgainstAllotment(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Dev(s.VCoresPerCore(4))
	loop := startTracer(s, "--cpus", "0.4", "--vcores", "2")
	var rows []struct {
		ID        string
		Used      float64 `json:"used_cores"`
		Throttled float64 `json:"throttled_share"`
		Memory    float64 `json:"memory_bytes"`
	}
	s.Nmd("top", "--json").Decode(&rows)
	s.Equal(fmt.Sprint(len(rows), rows[0].ID), "2"+loop.id)
	s.Within("cores", rows[0].Used, 0.4, 0.15)
	s.AtLeast("the part of its periods that were throttled", rows[0].Throttled, 0.8)
	s.AtLeast("memory", rows[0].Memory, 100<<10)
}
