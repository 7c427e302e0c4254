package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/nmd/nmd/benchmarks/internal/report"
	"github.com/nmd/nmd/benchmarks/internal/rig"
	"github.com/nmd/nmd/internal/testenv/hadooppeer"
	"github.com/nmd/nmd/internal/testenv/simulated"
	"github.com/nmd/nmd/internal/worker/config"
)

const (
	// A node has room for so many containers of this size.
	nodeSlots, containerMiB = 128, 128

	capacityScheduler, fairScheduler = "capacity.CapacityScheduler", "fair.FairScheduler"
)

// hadoopTuning lifts the limits that Hadoop puts on grants for each heartbeat, and spares each launch a listing of its
// directory. nmd has neither.
var hadoopTuning = []string{
	"yarn.scheduler.capacity.per-node-heartbeat.maximum-container-assignments", "-1",
	"yarn.scheduler.capacity.per-node-heartbeat.maximum-offswitch-assignments", "1000",
	"yarn.scheduler.fair.assignmultiple", "true", "yarn.scheduler.fair.dynamic.max.assign", "false",
	"yarn.nodemanager.log-container-debug-info.enabled", "false",
}

// hadoopLogging keeps only the lines that say that a daemon is ready. nmd logs as it always does.
const hadoopLogging = `log4j.rootLogger=WARN,err
log4j.logger.org.apache.hadoop.yarn.server.resourcemanager.ResourceManager=INFO
log4j.logger.org.apache.hadoop.yarn.server.nodemanager.NodeStatusUpdaterImpl=INFO
log4j.appender.err=org.apache.log4j.ConsoleAppender
log4j.appender.err.layout=org.apache.log4j.SimpleLayout
`

// cluster is one side's RM and, if it has been started, a node.
type cluster struct {
	*bench
	side     report.Side
	dir      string
	settings []string
	home     *hadooppeer.Home

	address  simulated.RM
	rm, node daemon
}

type daemon struct {
	pid  int
	stop func()
}

// startRM takes names and values in turn, which both sides understand. The cluster must be closed, even after an error.
func (b *bench) startRM(
	ctx context.Context, s report.Side, scheduler string, settings ...string,
) (c *cluster, err error) {
	c = &cluster{bench: b, side: s, settings: append([]string{
		config.Scheduler.Name, "org.apache.hadoop.yarn.server.resourcemanager.scheduler." + scheduler,
		config.MinMemoryMiB.Name, "32", "yarn.resource-types.memory-mb.increment-allocation", "32",
	}, settings...)}
	if c.dir, err = os.MkdirTemp(b.Dir, ""); err != nil {
		return c, err
	}
	if err := os.Chmod(c.dir, 0o755); err != nil {
		return c, err
	}
	if s != report.Hadoop {
		return c, c.startOwnRM()
	}
	if c.home, err = hadooppeer.New(c.dir, rig.FreeAddress); err != nil {
		return c, err
	}
	c.address = simulated.RMOf(c.home.Settings)
	tuned := slices.Concat(hadoopTuning, c.settings)
	if err := cmp.Or(c.home.Set(tuned...), c.home.Write("log4j.properties", hadoopLogging)); err != nil {
		return c, err
	}
	c.rm, err = c.startHadoop(ctx, hadooppeer.ResourceManager, "-Xmx4g")
	return c, err
}

// startClusters gives each side an RM and a node. They must be closed, even after an error.
func (b *bench) startClusters(ctx context.Context, sides ...report.Side) (clusters []*cluster, _ error) {
	for _, s := range sides {
		var settings []string
		if s == report.Hadoop {
			// Hadoop grants only at a heartbeat, so it gets ten a second.
			settings = []string{config.HeartbeatInterval.Name, "100"}
		}
		if s == noNamespaces {
			settings = []string{config.Namespaces.Name, "false"}
		}
		c, err := b.startRM(ctx, s, capacityScheduler, settings...)
		clusters = append(clusters, c)
		if err == nil {
			err = c.startNode(ctx, nodeSlots)
		}
		if err != nil {
			return clusters, err
		}
	}
	return clusters, nil
}

func closeAll(clusters []*cluster) {
	for _, c := range clusters {
		c.close()
	}
}

func (c *cluster) binary() string {
	if c.side == report.Release {
		return c.release.Binary
	}
	return c.Binary
}

func (c *cluster) startOwnRM() (err error) {
	// A copy, so that a node's share of the binary's pages is all its own.
	binary := filepath.Join(c.dir, "nmd")
	if err := exec.Command("cp", c.binary(), binary).Run(); err != nil {
		return err
	}
	c.address = simulated.RM{Client: rig.FreeAddress(), Scheduler: rig.FreeAddress(), Tracker: rig.FreeAddress()}
	c.rm, err = c.startOwn(binary, "rm",
		config.RMClientAddress.To(c.address.Client), config.RMSchedulerAddress.To(c.address.Scheduler),
		config.RMWebAddress.To(rig.FreeAddress()))
	// An RM on etcd is ready before it has been elected.
	for began := time.Now(); err == nil && !rig.IsOpen(c.address.Client); time.Sleep(takeoverPoll) {
		if time.Since(began) > takeoverPatience {
			return errors.New("the RM does not open its ports")
		}
	}
	return err
}

func (c *cluster) startOwn(binary, kind string, definitions ...string) (daemon, error) {
	for pair := range slices.Chunk(c.settings, 2) {
		definitions = append(definitions, pair[0]+"="+pair[1])
	}
	r := c.Rig
	r.Dir, r.Binary = c.dir, binary
	d, err := r.Start(kind, append(definitions, config.RMTrackerAddress.To(c.address.Tracker))...)
	if err != nil {
		return daemon{}, err
	}
	return daemon{d.Process.Pid, func() { _ = d.Stop() }}, nil
}

func (c *cluster) startHadoop(ctx context.Context, role hadooppeer.Role, heap string, flags ...string) (daemon, error) {
	native, err := hadooppeer.NativeLibrary()
	if err != nil {
		return daemon{}, err
	}
	c.home.JVM = []string{heap, "-Djava.library.path=" + native}
	d, err := c.home.Start(ctx, role, flags...)
	if err != nil {
		return daemon{}, err
	}
	if log, _ := os.ReadFile(d.Log); bytes.Contains(log, []byte("Unable to load native-hadoop")) {
		d.Stop()
		return daemon{}, fmt.Errorf("the JVM cannot load libhadoop from %s", native)
	}
	return daemon{d.Process.Pid, d.Stop}, nil
}

// startNode returns once the node has registered.
func (c *cluster) startNode(ctx context.Context, slots int) error {
	return c.startNodeOf(ctx, slots*containerMiB, slots)
}

func (c *cluster) startNodeOf(ctx context.Context, memoryMiB, slots int) (err error) {
	memory, vcores := config.NodeMemoryMiB.To(fmt.Sprint(memoryMiB)), config.NodeVCores.To(fmt.Sprint(slots))
	if c.side != report.Hadoop {
		c.node, err = c.startOwn(c.binary(), "node", memory, vcores)
		return err
	}
	flags := append(c.home.NodeFlags("node"), "-D"+memory, "-D"+vcores)
	c.node, err = c.startHadoop(ctx, hadooppeer.NodeManager, "-Xmx1g", flags...)
	return err
}

func (d *daemon) end() {
	if d.stop != nil {
		d.stop()
	}
	*d = daemon{}
}

func (c *cluster) close() {
	c.node.end()
	c.rm.end()
	_ = os.RemoveAll(c.dir)
}
