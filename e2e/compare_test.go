package e2e

import (
	"slices"
	"syscall"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestCompareSaysWhyItCannotMeasure(t *testing.T) {
	s := harness.NewAsRoot(t)
	run := func(flags ...string) *harness.Process {
		return s.Nmd(slices.Concat([]string{"cpu", "compare", "--modes", "soft", "--hogs", "1", "--duration", "1s", "--warmup", "0s"}, flags)...)
	}
	address := s.FreeAddress()
	run("--service", "echo no such port >&2; exit 3", "--url", "http://"+address).Fails(1, "must run until it is stopped", "exit 3: no such port")
	run("--service", "sleep 600", "--batch", "sleep 600").Fails(1, "gave no latency")
	run("--html", s.Path("none/report.html")).Fails(1, "no such file")
	run("--modes", "hard").Fails(1, "takes alone, none")
	interrupted := run("--duration", "5m")
	s.Becomes(func() string { return s.Leftovers("internal-load") }, "hog")
	interrupted.Signal(syscall.SIGINT)
	interrupted.Exits(130)
}
