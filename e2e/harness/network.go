package harness

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
)

// RMHost is the address of a Network's head.
const RMHost = "192.0.2.1"

const bridgeName = "hub"

// A Network is hosts that are network namespaces on one bridge, itself in a namespace. They use Hadoop's ports.
type Network struct {
	*Sandbox
	hub   string
	hosts int
	// Program is how a host runs nmd, after nsenter has its network.
	Program []string
	// Head has the RM, and Desk a user.
	Head, Desk *Host
	Workers    []*Host
}

// NewCluster is NewNetwork and Populate.
func NewCluster(t *testing.T, nodes int, settings ...string) *Network {
	t.Helper()
	f := NewNetwork(t)
	f.Populate(nodes, settings...)
	return f
}

// NewNetwork has the head and the desk, and no daemon yet.
func NewNetwork(t *testing.T) *Network {
	t.Helper()
	s := NewAsRoot(t)
	f := &Network{Sandbox: s, hub: s.Namespace("net"), Program: []string{Nmd}}
	bridge := netlink.NewLinkAttrs()
	bridge.Name, bridge.Flags = bridgeName, net.FlagUp
	s.Must(inNetwork(f.hub, func() error { return netlink.LinkAdd(&netlink.Bridge{LinkAttrs: bridge}) }))
	f.Head, f.Desk = f.AddHost(), f.AddHost()
	return f
}

// Populate starts an RM, with names and values of keys in turn, and joins some nodes of two vcores.
func (f *Network) Populate(nodes int, settings ...string) {
	f.Helper()
	f.Write("head/conf/yarn-site.xml", Site(append([]string{"yarn.resourcemanager.hostname", RMHost}, settings...)...))
	f.StartRM()
	for range nodes {
		worker := f.AddHost()
		worker.StartNode("--join", f.JoinToken())
		f.Workers = append(f.Workers, worker)
	}
	for _, worker := range f.Workers {
		worker.Daemon.Ready("node")
	}
}

// StartRM starts the head's, and waits until it is ready.
func (f *Network) StartRM() {
	f.Head.Daemon = f.Admin("rm", "--dir", f.Path("head"))
	f.Head.Daemon.Ready("rm")
}

// Admin is root on the RM's host.
func (f *Network) Admin(args ...string) *Process {
	flagsAt := slices.Index(append(args, "--"), "--")
	return f.Head.Nmd(slices.Insert(slices.Clone(args), flagsAt, "--conf-dir", f.Path("head/conf"))...)
}

// JoinToken issues one.
func (f *Network) JoinToken() string {
	return strings.TrimSpace(f.Admin("token", "issue", "--join").Output())
}

// An IssuedToken is a user's login, with the file that holds it.
type IssuedToken struct {
	ID           int
	Secret, Path string
}

// Login issues a token for a user.
func (f *Network) Login(user string) (issued IssuedToken) {
	path := f.Path(user + ".token")
	f.Admin("token", "issue", "--json", "--user", user, "--out", path).Decode(&issued)
	issued.Path = path
	return issued
}

// As runs a command on the desk.
func (f *Network) As(login IssuedToken, args ...string) *Process {
	flagsAt := slices.Index(append(args, "--"), "--")
	return f.Desk.Nmd(slices.Insert(slices.Clone(args), flagsAt, "--token-file", login.Path)...)
}

// StateOf returns a function that asks the RM about a host's node.
func (f *Network) StateOf(h *Host) func() string {
	return func() string {
		var nodes []NodeReport
		f.Admin("nodes", "--json").Decode(&nodes)
		if i := slices.IndexFunc(nodes, func(n NodeReport) bool { return n.ID == h.IP+":8041" }); i >= 0 {
			return nodes[i].State
		}
		return "unknown"
	}
}
