package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
	"github.com/nmd/nmd/internal/worker/launchenv"
)

// Each of root's containers can read its master's tokens, so the test does what any of them could.
func TestRootsMasterGetsNoFileOfRootsThatWasNotSubmitted(t *testing.T) {
	s := harness.NewAsRoot(t)
	closed, open := s.Write("closed", "for root"), s.Write("open", "for all")
	s.Must(os.Chmod(closed, 0o600))
	m := s.BecomeMaster(s.Dev(harness.VCores(4)))
	files := func(path string) []*pb.LaunchContext_NamedResource {
		return []*pb.LaunchContext_NamedResource{harness.Resource("file", path)}
	}
	outcome := func(launch *pb.LaunchContext) *pb.ContainerStatus {
		c := m.Grant()
		m.Launch(c, launch)
		return m.Outcome(c)
	}

	s.Equal(outcome(&pb.LaunchContext{Command: []string{"grep -q all file"}, Resources: files(open)}).GetExitStatus(), int32(0))
	s.Contains(outcome(&pb.LaunchContext{Command: []string{"true"}, Resources: files(closed)}).GetDiagnostics(),
		"since root's submission does not name it", "permission denied")
	extras := launchenv.Extras{Secrets: []launchenv.Secret{{Name: "key", Path: closed}}}
	withSecret := launchenv.Direct{Args: [][]byte{[]byte("true")}, Extras: extras}.LaunchContext(map[string]string{})
	s.Contains(outcome(withSecret).GetDiagnostics(), "cannot read the secret key", "permission denied")

	running := m.Grant()
	s.Must(m.Start(running.GetToken(), "sleep 600"))
	m.Runs(running)
	_, err := yarn.Localize.Call(s.Context(), m.Node, &pb.LocalizeRequest{Id: running.GetId(), Resources: files(closed)})
	s.Must(err)
	s.Becomes(func() string { return m.FilesOf(running) }, "file FAILED")

	job := s.Nmd("run", "--file", closed, "--secrets", "key="+closed, "--", "sh", "-c", `cat closed "$NMD_SECRETS_DIR/key"`)
	s.Equal(job.Output(), "for rootfor root")
}

func TestOnlyRootGivesRootsServiceAnotherSecretOfRoots(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Dev(harness.VCores(4), "-Dyarn.acl.enable=true", "-Dyarn.admin.acl="+harness.User)
	file := func(secret, word string) string {
		s.Must(os.Chmod(s.Write(secret, secret+" secret"), 0o600))
		return s.Write("nap.yaml", fmt.Sprintf(`name: nap
command: [sh, -c, 'echo $KEY %s; exec sleep 600']
memory: 32M
secret-env: {KEY: %s}
update: {settle: 0s, stop-delay: 0s}
`, word, s.Path(secret)))
	}
	logs := func() string { return s.Nmd("service", "logs", "nap").Output() }
	s.Nmd("service", "apply", "-f", file("first", "created")).Exits(0)
	s.Nmd("service", "apply", "-f", file("second", "updated")).Exits(0)
	s.Becomes(logs, "second secret updated")

	administrator := s.Account(harness.User)
	s.NmdAs(administrator, "service", "apply", "-f", file("second", "kept")).Exits(0)
	s.Becomes(logs, "second secret kept")
	s.NmdAs(administrator, "service", "apply", "-f", file("third", "added")).Fails(1, "cannot read the secret KEY")
}
