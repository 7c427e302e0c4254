package node

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/nmd/nmd/internal/host/files"
	"github.com/nmd/nmd/internal/wire/hadoop/token"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/node/launch"
	"github.com/nmd/nmd/internal/worker/node/localize"
	"github.com/nmd/nmd/internal/worker/node/store"
)

// prepareWorkDir makes the container's directories and fills the one that it works in.
func (l *launcher) prepareWorkDir(c *container, r *launchRequest) (launch.Plan, error) {
	a := l.checks.onGoodDisks(c.app.record)
	err := l.makeContainerDirs(c, a)
	c.markHasDirs()
	if err == nil {
		err = l.publishBinaryIfMissing()
	}
	if err == nil {
		err = l.provideExtras(c, r)
	}
	if err != nil {
		return launch.Plan{}, err
	}
	plan, err := launch.NewPlan(launch.Request{
		Command: r.launch.GetCommand(), Env: r.env, Direct: r.direct,
		Inherited: l.inheritedEnv(c), Own: l.ownEnv(c, a), WorkDir: c.workDir, LogDir: c.logDir,
		Admin: l.adminEnv(c), IsWrapped: c.chosen != nil,
	})
	if err != nil {
		return plan, err
	}
	credentials := r.launch.GetCredentials()
	if len(credentials) == 0 {
		credentials = token.NewCredentials().Encode() // Hadoop's libraries reject an empty file
	}
	// Nothing is opened that another of the user's containers has put there, such as a FIFO that would block.
	err = a.RunAs.Do(func() error {
		err := files.Create(filepath.Join(c.workDir, launch.TokensFile), credentials)
		if err == nil && plan.Script != "" {
			err = files.Create(filepath.Join(c.workDir, launch.ScriptFile), []byte(plan.Script))
		}
		return err
	})
	if err != nil {
		return plan, err
	}
	return plan, l.cache.Link(c.ctx, l.filesRequest(c, r))
}

func (l *launcher) filesRequest(c *container, r *launchRequest) localize.Request {
	a := l.checks.onGoodDisks(c.app.record)
	root := a.LocalRoots[max(slices.Index(a.Dirs(), filepath.Dir(c.workDir)), 0)]
	return localize.Request{
		App: a, Reader: r.submitter, IsNamed: c.isNamed, Resources: r.resources, LocalRoot: root, WorkDir: c.workDir,
		MaxBytes:    int64(config.MaxResourceMiB.In(l.config())) << 20,
		FileSystems: l.config().FileSystems(), Replace: r.isRelaunch, IsMaster: c.snapshot().Info.Master,
		Tokens: l.appFiles.uploads.tokens.forFiles(c.app.record.ID, r),
	}
}

// makeContainerDirs also makes the node's own directories again, if an operator has emptied them.
func (l *launcher) makeContainerDirs(c *container, a store.App) error {
	makeAll := func() error {
		err := a.MakeDirs(c.workDir, c.logDir)
		if err == nil && c.tmpDir != "" && !c.request.isRelaunch {
			err = a.MakeTmpDir(c.tmpDir)
		}
		return err
	}
	if err := makeAll(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, dir := range l.checks.allDirs() {
		if dir.Problem() == nil {
			_ = dir.Prepare() // If it matters, the second try fails.
		}
	}
	return makeAll()
}
