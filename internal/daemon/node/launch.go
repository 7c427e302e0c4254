package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/core/nodecore"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
)

// launcher runs the phases from a container's record to its shim.
type launcher struct {
	*shared
	admitter  *admitter
	appFiles  *appFiles
	limiter   *limiter
	executors *executors
	checks    *checks
	services  *services
	// publishing is held while the binary is checked and replaced.
	publishing sync.Mutex
}

// errNotStarted is a failure of a launch for which the container is not to blame, and after which its command has not
// run. One is that of a launch which an earlier run has admitted, before this run could repeat it.
type errNotStarted struct{ error }

// runPhase times one phase, and tells the core how it has ended.
func (l *launcher) runPhase(c *container, name string, phase func(*container) error, done nodecore.Trigger) {
	began := time.Now()
	err := phase(c)
	if err != nil {
		l.loop.send(nodecore.LaunchFailed{ID: c.key, Outcome: l.outcomeOf(err)})
		return
	}
	l.latencies.phases.Observe(name, time.Since(began))
	l.loop.progress(c, done)
}

func (l *launcher) outcomeOf(err error) model.Outcome {
	if _, isNotStarted := errors.AsType[errNotStarted](err); isNotStarted {
		return nodecore.NotStarted(err.Error())
	}
	if isDiskFault(err) {
		wake(l.checks.disksDue)
		reason := fmt.Sprintf("a disk of node %s failed it: %v", l.id, err)
		return model.Outcome{ExitStatus: model.ExitDisksFailed, Diagnostics: reason}
	}
	return model.Outcome{ExitStatus: model.ExitNotLaunched, Diagnostics: err.Error()}
}

func (l *launcher) writeRecord(c *container) error {
	launch, err := proto.Marshal(c.request.launch)
	if err != nil {
		return err
	}
	if err := l.appFiles.save(c.app); err != nil {
		return err
	}
	if err := l.appFiles.keepShuffleSecret(c.app, c.request.services.shuffleSecret); err != nil {
		return err
	}
	if err := l.appFiles.uploads.tokens.keep(c.app.record.ID, c.request.launch); err != nil {
		return err
	}
	return l.store.CreateContainer(c.app.record.ID, c.snapshot(), launch)
}

func (l *launcher) localize(c *container) (err error) {
	if c.request == nil {
		if err := l.resume(c); err != nil {
			return errNotStarted{err}
		}
	}
	if err := l.assignGPUs(c); err != nil {
		return err
	}
	r := c.request
	if len(r.resources) > 0 || r.isRelaunch {
		return l.provideFiles(c)
	}
	// The executor makes the cgroup while the node makes the files. After a download it might be gone again,
	// since systemd prunes empty ones.
	var providing sync.WaitGroup
	providing.Go(func() {
		err = l.provideFiles(c)
		if err == nil {
			err = l.openShimFiles(c)
		}
	})
	r.isConfinedEarly, r.confineErr = true, l.prepareOwn(c)
	providing.Wait()
	return err
}

func (l *launcher) provideFiles(c *container) (err error) {
	c.script = scriptOf(c.request)
	if c.request.plan, err = l.prepareWorkDir(c, c.request); err != nil {
		return err
	}
	if c.request.isRelaunch {
		return l.beginRun(c)
	}
	return l.services.announce(c, l.checks)
}

// resume reads the request of a container that is relaunched, or that an earlier run of the node has admitted. It
// deletes what a first launch that was cut short had made.
func (l *launcher) resume(c *container) (err error) {
	a, record := c.app.record, c.snapshot()
	revision := record.Runs.Plan.Revision.Number
	c.request, err = l.readRevision(c, revision)
	switch {
	case err != nil:
		return err
	case record.Runs.Count == 0:
		return errors.Join(a.ResetDirs(c.workDir, c.logDir), a.RemoveTmpDir(c.tmpDir))
	case revision == record.LinkedRevision:
		c.request.resources = nil // Their sources may have been deleted since.
	}
	c.request.isRelaunch = true
	return c.clearWorkDir()
}

func (l *launcher) readRevision(c *container, revision int) (*launchRequest, error) {
	launch, err := l.launchOf(c, revision)
	if err != nil {
		return nil, err
	}
	return l.admitter.readRequest(context.WithoutCancel(c.ctx), c.currentGrant().GetSubmitter(), launch)
}

func (s *shared) launchOf(c *container, revision int) (*pb.LaunchContext, error) {
	encoded, err := s.store.Launch(c.app.record.ID, c.id, revision)
	if err != nil {
		return nil, err
	}
	launch := &pb.LaunchContext{}
	return launch, proto.Unmarshal(encoded, launch)
}

func (l *launcher) prepare(c *container) error {
	r := c.request
	if !r.isConfinedEarly {
		r.confineErr = l.prepareOwn(c)
	}
	if r.confineErr != nil {
		return r.confineErr
	}
	r.command = r.plan.Command
	return l.executors.prepareWishes(c, r)
}

// prepareOwn is not cut short by a stop: a Prepare that ran on behind Cleanup would leak its cgroup.
func (l *launcher) prepareOwn(c *container) error {
	if c.snapshot().Exclusive {
		if err := l.limiter.retuneAll(false); err != nil {
			return errors.Join(errors.New("cannot move other containers off its cores"), err)
		}
	}
	c.changing.Lock()
	defer c.changing.Unlock()
	// The policy, or the shared cores, may have changed during the download.
	if err := l.limiter.retuneLocked(c, c.currentGrant(), false); err != nil {
		return err
	}
	c.owesCleanup = true
	spec := l.executors.ownSpec(c, c.snapshot().Limits)
	err := l.limiter.withGroups(func() error { return l.executors.own.Confine(context.WithoutCancel(c.ctx), spec) })
	if err == nil {
		err = l.limiter.groups.enter(c)
	}
	if err == nil {
		err = l.limiter.guardOwners(c)
	}
	c.prepared = err == nil
	l.checks.noteFault(err)
	return err
}
