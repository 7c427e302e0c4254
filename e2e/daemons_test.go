package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestSeparateRMAndNodes(t *testing.T) {
	s := harness.NewAsRoot(t)
	rm := s.RM(nil)
	s.UseRM(rm.Ready("rm"))
	waiting := s.Nmd("run", "--", "echo", "at last").Prints("the cluster has no node", 1)
	first := s.Node(nil, "first", rm, harness.VCores(1))
	s.Equal(waiting.Output(), "at last\n")
	second := s.Node(nil, "second", rm, harness.VCores(1))
	second.Ready("node")

	// One vcore each puts the tasks on different nodes, and their output comes from both.
	both := s.Nmd("run", "-n", "2", "--", "sh", "-c", `echo "on $NM_HOST:$NM_PORT"; exec "$0" -bytes 1 -gate "$1" alloc`, harness.Workload, s.Path("gate")).Prints("holding", 2)
	s.Contains(both.Stdout.String(), "on "+first.Ready("node"), "on "+second.Ready("node"))

	queued := s.Detach("--", "true")
	s.Eventually("a reason", func() string {
		if reason := s.Status(queued).Diagnostics; !strings.Contains(reason, "waiting for 1 more of 512 MiB and 1 vcore: no node has that free") {
			return "have " + reason
		}
		return ""
	})
	s.Write("gate", "")
	both.Exits(0)
	s.Nmd("app", "wait", queued).Exits(0)
	s.IsIdle()

	second.Stop()
	for _, node := range s.Nodes() {
		s.Equal(node.State, map[bool]string{true: "RUNNING", false: "SHUTDOWN"}[node.ID == first.Ready("node")])
	}
}

func TestNodeJoinsARestartedRMAndDropsWhatItDoesNotKnow(t *testing.T) {
	s := harness.NewAsRoot(t)
	tracker := "-Dyarn.resourcemanager.resource-tracker.address=" + s.FreeAddress()
	rm := s.RM(nil, tracker)
	s.UseRM(rm.Ready("rm"))
	node := s.Node(nil, "node", rm)
	s.Logged(s.Detach("--", "sh", "-c", "echo up; sleep 600"), "up")
	rm.Kill()

	s.UseRM(s.RM(nil, tracker).Ready("rm"))
	node.Prints("registered with the RM", 2)
	s.Equal(s.Nmd("run", "--", "echo", "again").Output(), "again\n")
	s.Eventually("the old job to go", func() string { return s.Leftovers("container_") })
}

func TestDevOpensAFreshTemporaryDirectoryAndSparesAnOperatorsFile(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Must(os.Mkdir(s.Path("dev"), 0o700))
	own := harness.Site("yarn.nodemanager.user-home-dir", "/mine")
	s.Write("dev/conf/yarn-site.xml", own)
	s.Contains(s.Dev("--conf-dir", s.Path("dev/conf")).Stderr.String(), "was not written by nmd")
	s.Equal(s.Nmd("run", "--", "printenv", "HOME").Output(), "/mine\n")
	kept, err := os.ReadFile(s.Path("dev/conf/yarn-site.xml"))
	s.Must(err)
	s.Equal(string(kept), own)
}

func TestClientsFindDevThroughTheFileThatItWrites(t *testing.T) {
	s := harness.New(t)
	env := s.Env
	// The path is too long for a socket's address.
	dev := s.Dev(harness.WithoutCgroups, "--dir", s.Path(strings.Repeat("long", 30)+" dir"))
	node := s.Nodes()[0]
	s.Env = env
	s.Equal(s.Nmd("run", "--conf-dir", s.Path(strings.Repeat("long", 30)+" dir/conf"), "--", "sh", "-c", "echo $NM_HOST:$NM_PORT").Output(), dev.Ready("node")+"\n")
	s.Equal(s.Request(nil, http.MethodGet, node.HTTPAddress, "/healthz").StatusCode, http.StatusOK)
}

func TestNodeRefusesDirectoriesThatAreUnsafeOrOutOfReach(t *testing.T) {
	s := harness.NewAsRoot(t)
	rm := s.RM(nil)
	s.Must(os.Mkdir(s.Path("closed"), 0o700))
	s.Node(nil, "closed/node", rm).Fails(1, "cannot pass through "+s.Path("closed"))
	s.Node(nil, "node", rm, "-Dyarn.nodemanager.local-dirs="+s.SharedDir("open")).Fails(1, "other users can write to "+s.Path("open"))
	s.Node(nil, "node", rm, "-Dyarn.nodemanager.address="+rm.Ready("rm")).Fails(1, "yarn.nodemanager.address", "in use")
	s.Node(nil, "node", rm, "-Dnmd.cpu.mode=strict", "-Dnmd.cpu.period=hadoop", harness.VCores(1000000)).Fails(1, "cannot be enforced")

	s.Must(os.Chown(s.SharedDir("theirs"), int(s.Nobody().UID), -1))
	s.Node(nil, "theirs/node", rm).Prints("another user can change "+s.Path("theirs"), 1)
}
