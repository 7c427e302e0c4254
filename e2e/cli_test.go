package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

// The expected values were computed in Java from Hadoop's formulas.
func TestCPUExplainGivesHadoopsNumbers(t *testing.T) {
	s := harness.New(t)
	const none = "none"
	for _, row := range []struct {
		cores, percent, nodeVCores, vcores int
		parent, container                  string
		shares, weight                     int
	}{
		{4, 100, 8, 1, none, "1000000 / 500000", 1024, 100},
		{4, 75, 8, 2, "333333 / 1000000", "1000000 / 750000", 2048, 200},
		{4, 50, 8, 8, "500000 / 1000000", none, 8192, 800},
		{8, 100, 8, 3, none, "333333 / 1000000", 3072, 300},
		{16, 90, 32, 7, "69444 / 1000000", "317460 / 1000000", 7168, 700},
		{1, 30, 8, 3, "1000000 / 300000", "1000000 / 112500", 3072, 300},
		{1, 5, 8, 1, "1000000 / 50000", "error", 1024, 100},
		{128, 100, 128, 120, none, "8333 / 1000000", 122880, 10000},
		{1024, 100, 1024, 1001, none, "1000000 / -1", 1025024, 10000},
	} {
		args := strings.Fields(fmt.Sprintf("cpu explain --json -D nmd.cpu.period=hadoop --cores %d --percent %d --node-vcores %d --vcores %d", row.cores, row.percent, row.nodeVCores, row.vcores))
		if row.container == "error" {
			// The rest of the row is what soft mode gives.
			s.Nmd(args...).Fails(1, "below 0.01")
			args, row.container = append(args, "-Dnmd.cpu.mode=soft"), none
		}
		var got struct {
			Shares, Weight int
			Period         int `json:"period_us"`
			Quota          int `json:"quota_us"`
			ParentPeriod   int `json:"parent_period_us"`
			ParentQuota    int `json:"parent_quota_us"`
		}
		s.Nmd(args...).Decode(&got)
		spell := func(period, quota int) string {
			return strings.Replace(fmt.Sprintf("%d / %d", period, quota), "100000 / -1", none, 1)
		}
		s.Equal([4]any{spell(got.ParentPeriod, got.ParentQuota), spell(got.Period, got.Quota), got.Shares, got.Weight}, [4]any{row.parent, row.container, row.shares, row.weight})
	}
}

func TestOtherUsersTextCannotDriveTheTerminal(t *testing.T) {
	s := harness.New(t)
	s.Dev(harness.WithoutCgroups)
	app := s.Detach("--name", "a\x1b[2J\nb", "--", "true")
	s.Contains(s.Nmd("app", "list").Output(), "a\ufffd[2J; b\n")
	s.Equal(strings.Contains(s.Nmd("app", "status", app).Output(), "\x1b"), false)
}
