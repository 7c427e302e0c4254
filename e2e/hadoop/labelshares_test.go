//go:build suite

package hadoop

import (
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness/jvm"
	"github.com/nmd/nmd/internal/testenv/simulated"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
	"github.com/nmd/nmd/internal/worker/config"
)

func inX(app simulated.App) simulated.App {
	app.Partition = new("x")
	return app
}

// labelKeys writes LABELS for Hadoop's long word.
func labelKeys(text string) string {
	// Hadoop 3.3 has no user-limit-factor for all queues, and admits nothing to one with no capacity outside partitions.
	const common = "root.a.user-limit-factor 10 root.b.user-limit-factor 10 root.a.maximum-applications 10 root.LABELS.x.capacity 100 "
	pairs := strings.Fields(strings.ReplaceAll(common+text, "LABELS", "accessible-node-labels"))
	return capacityKeys(pairs...)
}

// Four of the ten nodes are in the partition x.
func TestPartitionSharesMatchHadoops(t *testing.T) {
	plain := func(queue string, containers int) simulated.App { return wants("nobody", queue, containers, oneGiB) }
	for _, c := range []struct {
		shareCase
		isShared bool
	}{{shareCase{
		"each partition has its own capacities",
		labelKeys("root.queues a,b root.a.capacity 70 root.b.capacity 30 root.a.LABELS.x.capacity 25 root.b.LABELS.x.capacity 75"),
		[]simulated.App{plain("a", plenty), plain("b", plenty), inX(plain("a", plenty)), inX(plain("b", plenty))},
		[]int{42, 18, 10, 30}, 10,
	}, false}, {shareCase{
		"a queue's default partition, with a maximum, leaves room idle",
		labelKeys("root.queues a,b,idle root.b.capacity 100 root.a.capacity 0 root.idle.capacity 0 root.a.default-node-label-expression x " +
			"root.a.LABELS.x.capacity 25 root.a.LABELS.x.maximum-capacity 50 root.idle.LABELS.x.capacity 75"),
		[]simulated.App{plain("a", plenty), plain("b", plenty)},
		[]int{20, 60}, 10,
	}, false}, {shareCase{
		"a shared partition gives others what its own asks leave",
		labelKeys("root.queues a,b,c root.a.capacity 0 root.b.capacity 50 root.c.capacity 50 " +
			"root.a.LABELS.x.capacity 40 root.b.LABELS.x.capacity 40 root.c.LABELS.x.capacity 20 root.c.user-limit-factor 10"),
		[]simulated.App{inX(plain("a", 10)), plain("b", plenty), plain("c", plenty)},
		[]int{10, 50, 40}, 10,
	}, true}} {
		compareShares(t, "capacity.CapacityScheduler", "capacity-scheduler.xml", []shareCase{c.shareCase}, func(h *jvm.Hadoop) { divide(h, c.isShared) })
	}
}

// divide makes the calls of yarn rmadmin.
func divide(h *jvm.Hadoop, isShared bool) {
	h.Helper()
	admin, reader := h.Client(h.Settings[config.RMAdminAddress.Name], nil), h.Client(h.Settings[config.RMClientAddress.Name], nil)
	admin.User, reader.User = "root", "root"
	_, err := yarn.AddPartitions.Call(h.Context(), admin, &pb.Partitions{Labels: []*pb.NodeLabels_Label{{Name: new("x"), Exclusive: new(!isShared)}}})
	h.Must(err)
	request := &pb.NodePartitions{}
	h.Eventually("ten nodes", func() string {
		nodes, err := yarn.GetClusterNodes.Call(h.Context(), reader, &pb.NodesRequest{States: []pb.NodeState{pb.NodeState_NODE_NEW, pb.NodeState_NODE_RUNNING}})
		h.Must(err)
		if len(nodes.GetReports()) < 10 {
			return nodes.String()
		}
		for _, node := range nodes.GetReports()[:4] {
			request.Nodes = append(request.Nodes, &pb.NodePartitions_Node{Id: node.GetNodeId(), Names: []string{"x"}})
		}
		return ""
	})
	_, err = yarn.AssignPartitions.Call(h.Context(), admin, request)
	h.Must(err)
}
