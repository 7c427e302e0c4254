package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/nmd/nmd/e2e/harness"
)

// shaping lists the queueing disciplines of a host's interface, and returns its HTB classes.
func shaping(h *harness.Host) (qdiscs string, classes []*netlink.HtbClass) {
	h.Network.Helper()
	h.Network.Must(h.Do(func() error {
		link, err := netlink.LinkByName(harness.HostInterface)
		if err != nil {
			return err
		}
		allQdiscs, qdiscErr := netlink.QdiscList(link)
		for _, qdisc := range allQdiscs {
			qdiscs += qdisc.Type() + " "
		}
		allClasses, classErr := netlink.ClassList(link, netlink.HANDLE_NONE)
		for _, class := range allClasses {
			if htb, isHTB := class.(*netlink.HtbClass); isHTB {
				classes = append(classes, htb)
			}
		}
		return errors.Join(qdiscErr, classErr)
	}))
	return qdiscs, classes
}

func TestEgressStaysUnderItsCapThroughACrash(t *testing.T) {
	f := harness.NewNetwork(t)
	sender, sink := f.Head, f.Desk.Listen()
	f.Inside = []string{"nsenter", "-n", "-t", sender.PID}
	untouched, _ := shaping(sender)
	f.Nmd("run", "--egress-mbit", "10", "--", "true").Fails(125, "this node shapes no interface")

	const network = "-Dyarn.nodemanager.resource.network."
	w := f.Worker(network+"enabled=true", network+"interface="+harness.HostInterface, "-Dnmd.limits.egress-mbit=8")
	_, idle := shaping(sender)
	for asked, mbit := range map[string]float64{"4": 4, "500": 8} {
		size := int(mbit * 1e6 / 8) // a second's worth
		send := fmt.Sprintf(`bash -c 'head -c %d /dev/zero >/dev/tcp/%s'; `, size, strings.Replace(sink.Addr().String(), ":", "/", 1))
		job := f.Task(f.Until("send"+asked)+send+"exec sleep 600", "--egress-mbit", asked)
		w.Down(syscall.SIGKILL)
		w.Up()

		began := time.Now()
		f.Write("send"+asked, "")
		f.Equal(receive(f.Sandbox, sink), int64(size))
		// A class starts with 10 ms of credit, and pays for a packet only after it has left. TCP hands it packets of up to 64 KiB.
		paidFor := size - size/100 - 64<<10
		f.AtMost("Mbit a second with --egress-mbit "+asked, float64(paidFor)*8/1e6/time.Since(began).Seconds(), mbit)
		_, classes := shaping(sender)
		carried := func(c *netlink.HtbClass) bool {
			return c.Ceil == uint64(size) && c.Statistics.Basic.Bytes >= uint64(size) && c.Statistics.Queue.Overlimits > 0
		}
		if !slices.ContainsFunc(classes, carried) {
			t.Errorf("no class with a ceiling of %g Mbit has held it back: %v", mbit, classes)
		}
		f.Nmd("app", "kill", job.App()).Exits(0)
	}

	f.IsIdle()
	_, classes := shaping(sender)
	f.Equal(len(classes), len(idle))
	w.Down(syscall.SIGINT)
	qdiscs, _ := shaping(sender)
	f.Equal(qdiscs, untouched)
}

// receive counts the bytes of the next connection.
func receive(s *harness.Sandbox, sink net.Listener) int64 {
	s.Helper()
	deadline := time.Now().Add(harness.Patience)
	s.Must(sink.(*net.TCPListener).SetDeadline(deadline))
	conn, err := sink.Accept()
	s.Must(err)
	defer conn.Close()
	s.Must(conn.SetDeadline(deadline))
	size, err := io.Copy(io.Discard, conn)
	s.Must(err)
	return size
}
