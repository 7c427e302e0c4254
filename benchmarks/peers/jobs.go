package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nmd/nmd/benchmarks/internal/report"
	"github.com/nmd/nmd/internal/wire/hadoop/ipc"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
)

const (
	// idleRole makes this program end as soon as it has started.
	idleRole = "idle"

	jobsInARound, warmUpContainers = 7, 300
	// settle lets a JVM's compiler, and the removal of directories, finish before the next turn.
	settle = 2 * time.Second
)

// jobs keeps all clusters up, and loads them in turn.
func (b *bench) jobs(ctx context.Context) error {
	clusters, err := b.startClusters(ctx, report.Own, report.Release, report.Hadoop)
	defer closeAll(clusters)
	if err != nil {
		return err
	}
	for _, c := range clusters {
		if _, _, err := c.runJobs(ctx, min(*containers, warmUpContainers)); err != nil {
			return err
		}
	}
	rate := b.Add(fmt.Sprint("A job of ", *containers, " containers (a second)"),
		report.Target{Peer: report.Hadoop, AtLeast: 30}, report.Target{Peer: report.Release, AtLeast: 2.5},
		report.Target{Peer: floorSide})
	latency := b.Add("One container, submit to finish (ms)",
		report.Target{Peer: report.Hadoop, AtMost: 0.05}, besideRelease, report.Target{Peer: floorSide})
	for range *report.Rounds {
		for _, c := range clusters {
			perSecond, times, err := c.runJobs(ctx, *containers)
			if err != nil {
				return err
			}
			rate.Note(c.side, perSecond)
			latency.Note(c.side, report.Median(times))
		}
		if err := b.noteFloor(rate, latency); err != nil {
			return err
		}
	}
	return nil
}

// noteFloor has no RM and no node. Its job of one container is the start of the master, and then the container.
func (b *bench) noteFloor(rate, latency *report.Row) error {
	perSecond, err := floorRate(b.Dir, *containers)
	if err != nil {
		return err
	}
	rate.Note(floorSide, perSecond)
	time.Sleep(settle / 2)
	least, err := newFloor(b.Dir, 0)
	if err != nil {
		return err
	}
	return pace{launches: jobsInARound, idle: settle / 10}.note(latency, floorSide, func(int) error {
		return errors.Join(least.runInShell(b.driver+" "+idleRole), least.runInShell("true"))
	})
}

// runJobs runs one job of so many containers, and then several of one.
func (c *cluster) runJobs(ctx context.Context, count int) (perSecond float64, times []float64, _ error) {
	err := c.withMaster(ctx, func(m *master) error {
		began := time.Now()
		defer func() { perSecond = float64(count) / time.Since(began).Seconds() }()
		return m.runAll(ctx, count, shellLaunch("true"))
	})
	time.Sleep(settle / 2)
	for ; err == nil && len(times) < jobsInARound; time.Sleep(settle / 10) {
		began := time.Now()
		_, err = c.submit(ctx, &pb.Submission{
			Master:         shellLaunch(fmt.Sprint(c.driver, " ", masterRole, " ", c.address.Scheduler)),
			MasterResource: yarn.Resource(containerMiB, 1), MaxAttempts: new(int32(1)),
		}, func(_ *ipc.Client, r *pb.ApplicationReport) bool { return r.GetState() == pb.ApplicationState_FINISHED })
		times = append(times, milliseconds(began))
	}
	return perSecond, times, err
}
