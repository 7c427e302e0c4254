//go:build suite

package packages

import (
	"os"
	"os/exec"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/internal/testenv"
)

// installScript makes a repository of the working tree, and has git find the module's URL there.
const installScript = `set -e
export GIT_CONFIG_GLOBAL="$0/gitconfig" GOPRIVATE=github.com/nmd GOBIN="$0/bin" CGO_ENABLED=0
git config --global user.name test
git config --global user.email test@localhost
git config --global "url.file://$0/nmd.insteadOf" https://github.com/nmd/nmd
git init --quiet --bare "$0/nmd"
git -C ../.. --git-dir="$0/nmd" --work-tree=. add --all
git -C ../.. --git-dir="$0/nmd" --work-tree=. commit --quiet --message=test
cd "$0"
go install "github.com/nmd/nmd/nmd@$(git -C nmd rev-parse HEAD)"`

func TestGoInstallsAWorkingBinaryFromAGitURL(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	s := harness.NewAsRoot(t)
	install := exec.Command("sh", "-c", installScript, s.Dir)
	install.Stderr = t.Output()
	s.Must(install.Run())
	spinner := s.Spinner("loop")
	run := s.Start(nil, s.Path("bin/nmd"), append([]string{"run", "--cpus", "0.3", "--"}, spinner.Args...)...)
	spinner.IsHeldTo(0.3)
	spinner.Stop()
	run.Exits(0)
	// A module's archive leaves some files out, and these are embedded.
	s.Start(nil, "sh", "-c", `cd "$0" && bin/nmd executor new mine`, s.Dir).Exits(0)
	_, err := os.Stat(s.Path("mine/nmd-sdk/go.mod"))
	s.Must(err)
}
