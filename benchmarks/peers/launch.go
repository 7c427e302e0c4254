package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nmd/nmd/benchmarks/internal/report"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
	"github.com/nmd/nmd/internal/worker/launchenv"
)

const (
	crunSide, floorSide report.Side = "crun", "floor"
	// noNamespaces is nmd with those of each application turned off.
	noNamespaces report.Side = "no namespaces"

	// statusPoll is short beside a launch. Its cost counts against nmd.
	statusPoll = 250 * time.Microsecond

	launchCores, launchPids, cpuPeriod = 0.5, 100, 100_000
	nobody                             = 65534
)

// A pace is how the launches of one round follow each other.
type pace struct {
	name     string
	launches int
	idle     time.Duration
}

var backToBack, afterIdle = pace{"back to back", 100, 0}, pace{"after 100 ms idle", 11, 100 * time.Millisecond}

func milliseconds(since time.Time) float64 { return 1000 * time.Since(since).Seconds() }

// launch times one container from the call that starts it until the node says that it is complete.
func (b *bench) launch(ctx context.Context) error {
	clusters, err := b.startClusters(ctx, report.Own, noNamespaces, report.Release)
	defer closeAll(clusters)
	if err != nil {
		return err
	}
	runtime, err := newCrun(b.Dir)
	if err != nil {
		return err
	}
	defer runtime.close()
	least, err := newFloor(b.Dir, 0)
	if err != nil {
		return err
	}

	limits := map[string]string{"NMD_CPUS": fmt.Sprint(launchCores), "NMD_PIDS": fmt.Sprint(launchPids)}
	plain := launchenv.Direct{Args: [][]byte{[]byte("/bin/true")}}.LaunchContext(limits)
	throughShell := shellLaunch("true")
	for name, value := range limits {
		launchenv.Set(throughShell, name, value)
	}
	for _, kind := range []struct {
		name   string
		launch *pb.LaunchContext
		pace   pace
		atMost float64
	}{
		{"plain argv", plain, backToBack, 0.5},
		{"Hadoop's shell launch", throughShell, backToBack, 0.9},
		{"plain argv", plain, afterIdle, 1},
	} {
		r := b.Add(fmt.Sprintf("One container, %s, %s (ms)", kind.name, kind.pace.name),
			report.Target{Peer: crunSide, AtMost: kind.atMost}, report.Target{Peer: floorSide},
			report.Target{Peer: noNamespaces}, besideRelease)
		for range *report.Rounds {
			for _, c := range clusters {
				err = errors.Join(err, c.timeLaunches(ctx, r, kind.pace, kind.launch))
			}
			err = errors.Join(err, kind.pace.note(r, crunSide, func(int) error { return runtime.run() }))
			err = errors.Join(err, kind.pace.note(r, floorSide, func(int) error { return least.run("/bin/true") }))
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cluster) timeLaunches(ctx context.Context, r *report.Row, p pace, launch *pb.LaunchContext) error {
	// The application's clean-up must not fall into the next side's turn.
	defer time.Sleep(settle / 10)
	return c.withMaster(ctx, func(m *master) error {
		if err := m.hold(ctx, p.launches); err != nil {
			return err
		}
		return p.note(r, c.side, func(i int) error { return m.runOne(ctx, m.granted[i], launch) })
	})
}

// note takes the median launch as the round's sample.
func (p pace) note(r *report.Row, s report.Side, launch func(int) error) error {
	var times []float64
	for i := range p.launches {
		time.Sleep(p.idle)
		began := time.Now()
		if err := launch(i); err != nil {
			return err
		}
		times = append(times, milliseconds(began))
	}
	r.Note(s, report.Median(times))
	return nil
}

func (m *master) runOne(ctx context.Context, c *pb.Container, launch *pb.LaunchContext) error {
	err := m.start(ctx, c, launch)
	for err == nil {
		// Go's own sleep would last a whole millisecond. An interrupted one only polls sooner.
		_ = unix.Nanosleep(new(unix.NsecToTimespec(statusPoll.Nanoseconds())), nil)
		var reply *pb.ContainerStatusesResponse
		reply, err = yarn.GetContainerStatuses.Call(ctx, m.node, &pb.ContainerIds{Ids: []*pb.ContainerId{c.GetId()}})
		if len(reply.GetStatuses()) == 0 {
			return fmt.Errorf("the node has no status for a container: %w", err)
		}
		if status := reply.GetStatuses()[0]; status.GetState() != pb.ContainerState_CONTAINER_COMPLETE {
			continue
		} else if status.GetExitStatus() != 0 {
			return fmt.Errorf("a container ended with %d: %s", status.GetExitStatus(), status.GetDiagnostics())
		}
		break
	}
	return err
}
