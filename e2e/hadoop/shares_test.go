//go:build suite

package hadoop

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/e2e/harness/jvm"
	"github.com/nmd/nmd/internal/testenv/hadooppeer"
	"github.com/nmd/nmd/internal/testenv/simulated"
)

const (
	// The nodes of a case divide this many GiB and vcores between them.
	shareRoom = 100
	plenty    = 2 * shareRoom
)

var oneGiB = simulated.Size{MemoryMiB: 1 << 10, VCores: 1}

type shareCase struct {
	name, queues string
	demand       []simulated.App
	// want is worked out from the file, so that two RMs that both give nothing do not pass.
	want  []int
	nodes int
}

func wants(user, queue string, containers int, size simulated.Size) simulated.App {
	return simulated.App{User: user, Queue: queue, Containers: containers, Size: size}
}

func capacityKeys(pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		pairs[i] = "yarn.scheduler.capacity." + pairs[i]
	}
	return harness.Site(pairs...)
}

// weight is the same share as a percentage for Hadoop 3.3, which has no weights.
func weight(weight, percent string) string {
	if strings.HasPrefix(hadooppeer.Version, "3.3.") {
		return percent
	}
	return weight
}

func TestCapacitySharesMatchHadoops(t *testing.T) {
	compareShares(t, "capacity.CapacityScheduler", "capacity-scheduler.xml", []shareCase{{
		"idle room goes by capacity, up to a maximum",
		capacityKeys("root.queues", "a,b,c,idle", "root.a.capacity", "30", "root.b.capacity", "10", "root.c.capacity", "20", "root.idle.capacity", "40",
			"root.c.maximum-capacity", "24", "root.a.user-limit-factor", "10", "root.b.user-limit-factor", "10", "root.c.user-limit-factor", "10"),
		[]simulated.App{wants("nobody", "a", plenty, oneGiB), wants("nobody", "b", plenty, oneGiB), wants("nobody", "c", plenty, oneGiB)},
		[]int{57, 19, 24}, 10,
	}, {
		"a parent keeps what its child leaves",
		capacityKeys("root.queues", "prod,dev", "root.prod.capacity", weight("3w", "75"), "root.dev.capacity", weight("1w", "25"),
			"root.prod.queues", "web,etl", "root.prod.web.capacity", weight("4w", "80"), "root.prod.etl.capacity", weight("1w", "20"),
			"root.prod.web.user-limit-factor", "10", "root.prod.etl.user-limit-factor", "10", "root.dev.user-limit-factor", "10"),
		[]simulated.App{wants("nobody", "web", 15, oneGiB), wants("nobody", "etl", plenty, oneGiB), wants("nobody", "dev", plenty, oneGiB)},
		[]int{15, 60, 25}, 10,
	}, {
		"user limits",
		capacityKeys("root.queues", "shared,single", "root.shared.capacity", "60", "root.single.capacity", "40", "maximum-am-resource-percent", "1",
			"root.shared.maximum-capacity", "60", "root.shared.minimum-user-limit-percent", "25", "root.single.user-limit-factor", "0.5"),
		// Hadoop lets each user pass an even share by one container, so the last of three would be two short.
		[]simulated.App{wants("nobody", "shared", plenty, oneGiB), wants("daemon", "shared", plenty, oneGiB), wants("nobody", "single", plenty, oneGiB)},
		[]int{30, 30, 20}, 10,
	}})
}

func TestFairSharesMatchHadoops(t *testing.T) {
	compareShares(t, "fair.FairScheduler", "fair-scheduler.xml", []shareCase{{
		"weights between a minimum and a maximum",
		`<allocations><queue name="a"><weight>3</weight></queue><queue name="b"/>
		<queue name="floor"><minResources>30720 mb, 30 vcores</minResources></queue>
		<queue name="capped"><weight>5</weight><maxResources>10240 mb, 10 vcores</maxResources></queue></allocations>`,
		[]simulated.App{
			wants("nobody", "a", plenty, oneGiB), wants("nobody", "b", plenty, oneGiB), wants("nobody", "floor", plenty, oneGiB), wants("nobody", "capped", plenty, oneGiB),
		},
		[]int{45, 15, 30, 10}, 10,
	}, {
		"parents, and applications within a leaf",
		`<allocations><queue name="prod"><weight>4</weight><queue name="web"/><queue name="etl"/></queue><queue name="dev"/></allocations>`,
		[]simulated.App{
			wants("nobody", "prod.web", 10, oneGiB), wants("nobody", "prod.etl", plenty, oneGiB), wants("daemon", "prod.etl", plenty, oneGiB), wants("nobody", "dev", plenty, oneGiB),
		},
		[]int{10, 35, 35, 20}, 10,
	}, {
		"dominant resources",
		`<allocations><defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy><queue name="memory"/><queue name="cpu"/></allocations>`,
		[]simulated.App{
			wants("nobody", "memory", plenty, simulated.Size{MemoryMiB: 4 << 10, VCores: 1}), wants("nobody", "cpu", plenty, simulated.Size{MemoryMiB: 1 << 10, VCores: 4}),
		},
		[]int{20, 20}, 1, // on more, the order of heartbeats decides how much room Hadoop strands
	}})
}

// compareShares calls each of withNodes once the nodes have registered.
func compareShares(t *testing.T, class, file string, cases []shareCase, withNodes ...func(*jvm.Hadoop)) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			h := jvm.NewHadoop(t)
			h.Write("hadoop/"+file, c.queues)
			if c.gpus() > 0 {
				h.Write("hadoop/resource-types.xml", gpuTypes)
			}
			h.Set("yarn.resourcemanager.scheduler.class", "org.apache.hadoop.yarn.server.resourcemanager.scheduler."+class,
				"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms", "100", "yarn.scheduler.minimum-allocation-mb", "1024",
				"yarn.node-labels.enabled", fmt.Sprint(len(withNodes) > 0), "yarn.node-labels.fs-store.root-dir", "file://"+h.Path("labels"))
			theirs := steadyShares(h, h.ResourceManager(), c, withNodes...)
			ours := steadyShares(h, h.Nmd("rm", "--dir", h.Path("rm"), "--conf-dir", h.Conf).Prints("msg=ready", 1), c, withNodes...)
			t.Logf("Hadoop gives %v, and nmd %v", theirs, ours)
			for i, want := range c.want {
				if max(ours[i], theirs[i], want)-min(ours[i], theirs[i], want) > 1 {
					t.Errorf("%s in %s has %d under Hadoop and %d under nmd, want %d", c.demand[i].User, c.demand[i].Queue, theirs[i], ours[i], want)
				}
			}
		})
	}
}

// steadyShares puts all the demand in place before any room, returns what each application comes to hold, and ends the RM.
func steadyShares(h *jvm.Hadoop, rm *harness.Process, c shareCase, withNodes ...func(*jvm.Hadoop)) (held []int) {
	h.Helper()
	cluster := simulated.New(h.Context(), simulated.RMOf(h.Settings))
	defer func() {
		err := cluster.Close()
		rm.Kill()
		h.Must(err)
	}()
	h.Must(cluster.AddNodes(c.nodes, simulated.Size{MemoryMiB: int64(shareRoom / c.nodes << 10), VCores: shareRoom / c.nodes, GPUs: c.gpus() / c.nodes}))
	for _, prepare := range withNodes {
		prepare(h)
	}
	var masters []*simulated.Master
	for _, app := range c.demand {
		master, err := cluster.Submit(app)
		h.Must(err)
		masters = append(masters, master)
	}
	cluster.StartHeartbeats()

	// The quiet is counted in heartbeats too, so that an RM that has stalled does not look steady.
	var changed time.Time
	var beatsThen int64
	h.Eventually("steady shares", func() string {
		h.Must(cluster.Err())
		var now []int
		for _, master := range masters {
			now = append(now, master.Held())
		}
		if !slices.Equal(now, held) || slices.Contains(now, 0) {
			held, changed, beatsThen = now, time.Now(), cluster.Heartbeats.Load()
		}
		if time.Since(changed) < time.Second || cluster.Heartbeats.Load() < beatsThen+20*int64(c.nodes) {
			return fmt.Sprint("have ", held)
		}
		return ""
	})
	return held
}
