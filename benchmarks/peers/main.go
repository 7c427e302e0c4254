// Command peers measures nmd beside crun, Hadoop and its own latest release, in turn and with one driver, and against
// itself at ten times the size. Run it as root from the repository. It needs crun, etcd, Java and Maven.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"time"

	"github.com/nmd/nmd/benchmarks/internal/report"
	"github.com/nmd/nmd/benchmarks/internal/rig"
	"github.com/nmd/nmd/internal/host/reexec"
)

var (
	warmUp     = flag.Duration("warm-up", 15*time.Second, "how long an RM is loaded before its rate is measured")
	containers = flag.Int("containers", 1000, "how many a master runs for its rate")
	only       = flag.String("only", "",
		"a `pattern` for the parts to run: launch, jobs, footprint, allocations, growth, takeover, etcd, "+
			"lending, reclaiming, mix")
)

// besideRelease shows the release's figure, and sets no bound.
var besideRelease = report.Target{Peer: report.Release}

// bench is one run of the whole.
type bench struct {
	rig.Rig
	report.Table
	release rig.Rig
	// driver is this program, where a container's user can run it.
	driver string
}

// The floor forks from threads that join a container's cgroups. The main thread must not be one of them, since the
// whole process's memory is charged where it is.
func init() { runtime.LockOSThread() }

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	done := make(chan error)
	go func() {
		switch flag.Arg(0) {
		case masterRole:
			done <- runAsMaster(ctx, flag.Arg(1))
		case idleRole:
			done <- nil
		case puppetRole:
			done <- runAsPuppet(flag.Arg(1))
		case taskRole:
			done <- runAsTask(flag.Arg(1), flag.Arg(2), flag.Arg(3))
		default:
			done <- measure(ctx)
		}
	}()
	err := <-done
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "peers:", err)
		os.Exit(1)
	}
}

func measure(ctx context.Context) error {
	wanted, err := regexp.Compile(*only)
	if err != nil || *report.Rounds < 1 {
		return errors.Join(errors.New("-only must be a pattern, and -rounds at least 1"), err)
	}
	r, err := rig.New()
	defer os.RemoveAll(r.Dir)
	if err != nil {
		return err
	}
	b := &bench{Rig: r, driver: r.Dir + "/driver"}
	if err := reexec.Publish(b.driver); err != nil {
		return err
	}
	if b.release, err = r.Released(); err != nil {
		return err
	}
	for _, part := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"launch", b.launch}, {"jobs", b.jobs}, {"footprint", b.footprint},
		{"allocations", b.allocations}, {"growth", b.growth}, {"takeover", b.takeover}, {"etcd", b.allocationsOnEtcd},
		{"lending", b.lending}, {"reclaiming", b.reclaiming}, {"mix", b.mix},
	} {
		if !wanted.MatchString(part.name) {
			continue
		}
		fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), part.name)
		if err := part.run(ctx); err != nil {
			return errors.Join(fmt.Errorf("%s: %w", part.name, err), b.Print())
		}
	}
	return b.Print()
}
