//go:build suite

package hadoop

import (
	"slices"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/e2e/harness/jvm"
	"github.com/nmd/nmd/internal/testenv/fakegpu"
	"github.com/nmd/nmd/internal/testenv/simulated"
)

const dominant = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"

var (
	oneGPU   = simulated.Size{MemoryMiB: 1 << 10, VCores: 1, GPUs: 1}
	gpuTypes = harness.Site("yarn.resource-types", "yarn.io/gpu")
)

// gpus is how many the cluster has.
func (c shareCase) gpus() int {
	if slices.ContainsFunc(c.demand, func(app simulated.App) bool { return app.Size.GPUs > 0 }) {
		return 20
	}
	return 0
}

func TestCapacityGPUSharesMatchHadoops(t *testing.T) {
	compareShares(t, "capacity.CapacityScheduler", "capacity-scheduler.xml", []shareCase{{
		name: "capacities and a maximum", nodes: 10, want: []int{12, 4, 4},
		queues: capacityKeys("resource-calculator", dominant, "root.queues", "a,b,c,idle", "root.a.capacity", "30", "root.b.capacity", "10",
			"root.c.capacity", "20", "root.idle.capacity", "40", "root.c.maximum-capacity", "20",
			"root.a.user-limit-factor", "10", "root.b.user-limit-factor", "10"),
		demand: []simulated.App{wants("nobody", "a", plenty, oneGPU), wants("nobody", "b", plenty, oneGPU), wants("nobody", "c", plenty, oneGPU)},
	}, {
		name: "absolute sizes", nodes: 10, want: []int{14, 6},
		queues: capacityKeys("resource-calculator", dominant, "root.queues", "a,b", "user-limit-factor", "10",
			"root.a.capacity", "[memory=35840,vcores=35,yarn.io/gpu=14]", "root.b.capacity", "[memory=15360,vcores=15,yarn.io/gpu=6]"),
		demand: []simulated.App{wants("nobody", "a", plenty, oneGPU), wants("nobody", "b", plenty, oneGPU)},
	}})
}

// The partition x has 8 of the GPUs.
func TestPartitionGPUSharesMatchHadoops(t *testing.T) {
	a, b := wants("nobody", "a", plenty, oneGPU), wants("nobody", "b", plenty, oneGPU)
	compareShares(t, "capacity.CapacityScheduler", "capacity-scheduler.xml", []shareCase{{
		name: "each partition has its own capacities", nodes: 10, want: []int{9, 3, 2, 6}, demand: []simulated.App{a, b, inX(a), inX(b)},
		queues: labelKeys("resource-calculator " + dominant + " root.queues a,b root.a.capacity 75 root.b.capacity 25 " +
			"root.a.LABELS.x.capacity 25 root.b.LABELS.x.capacity 75"),
	}}, func(h *jvm.Hadoop) { divide(h, false) })
}

func TestFairGPUSharesMatchHadoops(t *testing.T) {
	const drf = "<allocations><defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>"
	compareShares(t, "fair.FairScheduler", "fair-scheduler.xml", []shareCase{{
		// Hadoop notes a new demand only twice a second, and ten nodes would have given all their GPUs away by then.
		name: "weights and a maximum", nodes: 1, want: []int{12, 4, 4},
		queues: drf + `<queue name="a"><weight>3</weight></queue><queue name="b"/>
		<queue name="capped"><weight>5</weight><maxResources>memory-mb=102400, vcores=100, yarn.io/gpu=4</maxResources></queue></allocations>`,
		demand: []simulated.App{wants("nobody", "a", plenty, oneGPU), wants("nobody", "b", plenty, oneGPU), wants("nobody", "capped", plenty, oneGPU)},
	}, {
		name: "GPUs against vcores", nodes: 1, want: []int{17, 83},
		queues: drf + `<queue name="train"/><queue name="plain"/></allocations>`,
		demand: []simulated.App{wants("nobody", "train", plenty, oneGPU), wants("nobody", "plain", plenty, oneGiB)},
	}})
}

func TestHadoopsRMGrantsTheGPUsAndResourcesOfAnNmdNode(t *testing.T) {
	h := newHadoopForNmd(t)
	gpus, flags := h.GPUs()
	h.Write("hadoop/resource-types.xml", harness.Site("yarn.resource-types", "bandwidth,yarn.io/gpu", "yarn.resource-types.bandwidth.units", "M"))
	h.Write("hadoop/node-resources.xml", harness.Site("yarn.nodemanager.resource-type.bandwidth", "10G"))
	h.Write("hadoop/capacity-scheduler.xml", capacityKeys("root.queues", "default", "root.default.capacity", "100", "maximum-am-resource-percent", "1",
		"resource-calculator", dominant))
	h.ResourceManager()
	startNewcomer(h, append(flags, harness.VCores(4), "-Dyarn.nodemanager.container-executor.class=linux", "-Dnmd.gpu.check-interval-ms=200")...).Ready("node")
	nodes := func() string { return h.Nmd("nodes").Output() }
	h.Becomes(nodes, "0 of 10000 bandwidth, 0 of 2 GPUs")

	task := h.Task(`echo "$NMD_GPUS"; `+h.Until("end"), "--gpus=1", "--resource=bandwidth=2G")
	task.Prints(fakegpu.First, 1)
	h.Contains(nodes(), "2000 of 10000 bandwidth, 1 of 2 GPUs")
	h.Must(gpus.Say(fakegpu.Answer(">None</gpu_recovery", ">Reset</gpu_recovery")))
	h.Becomes(nodes, "1 of 1 GPUs")
	h.Write("end", "")
	task.Exits(0)
	h.Contains(h.Nmd("run", "--gpus=1", "--", "sh", "-c", `echo "$NMD_GPUS"`).Output(), fakegpu.Second)
}
