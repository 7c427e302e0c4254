//go:build suite

package accuracy

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestEgressIsHeldBetweenTwoHosts(t *testing.T) {
	f := harness.NewNetwork(t)
	sink := f.Desk.IP + ":5001"
	f.Start(nil, "nsenter", "-n", "-t", f.Desk.PID, harness.Workload, "sink", sink).Prints("listening", 1)
	f.Inside = []string{"nsenter", "-n", "-t", f.Head.PID}
	sender := func(gate string, flags ...string) harness.Task {
		return f.Task("exec "+harness.Workload+" -gate "+f.Path(gate)+" send "+sink, flags...)
	}
	const network = "-Dyarn.nodemanager.resource.network."
	f.Worker(harness.VCores(4), network+"enabled=true", network+"interface="+harness.HostInterface, network+"outbound-bandwidth-yarn-mbit=40", "-Dnmd.limits.egress-mbit=30")

	slow, fast := sender("first", "--egress-mbit", "10"), sender("first", "--egress-mbit", "20")
	f.Write("first", "")
	f.Within("Mbit a second under a cap of 10", slow.Measurement(), 10, 0.1)
	f.Within("Mbit a second under a cap of 20", fast.Measurement(), 20, 0.1)
	f.Within("Mbit a second for one that asks for more than the node allows each", sender("first", "--egress-mbit", "500").Measurement(), 30, 0.1)

	one, other := sender("second"), sender("second")
	f.Write("second", "")
	f.Within("Mbit a second for two under the cap on all", one.Measurement()+other.Measurement(), 40, 0.1)
	f.AtLeast("Mbit a second for a process that is no container", f.Start(nil, "nsenter", "-n", "-t", f.Head.PID, harness.Workload, "send", sink).Measurement(), 60)
}
