package node

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/node/executor"
	"github.com/nmd/nmd/internal/worker/node/registry"
	"github.com/nmd/nmd/internal/worker/node/store"
	"github.com/nmd/nmd/isolation"
	"github.com/nmd/nmd/plugins"
)

// reloadPatience is how long a reload waits to tell whether its executors work.
const reloadPatience = 5 * time.Second

// maxWarnings bounds those that an executor adds to a container.
const maxWarnings = 10

// executors are the node's own executor, and those that a container may choose in addition.
type executors struct {
	*shared
	own      *executor.Client
	registry *registry.Registry
	// support is what the own executor enforced at its last probe.
	support atomic.Pointer[isolation.Support]
}

// chosenExecutor is the one that a container chose, which is called after the node's own. It has a lock
// of its own, so that one that hangs holds up nothing but its containers.
type chosenExecutor struct {
	client *executor.Client
	unhold func()
	spec   func(*container) plugins.Container

	// mu is held across each call, and guards what they have done.
	mu                    sync.Mutex
	prepared, owesCleanup bool
	limits                isolation.Limits
}

// release does nothing for nil.
func (chosen *chosenExecutor) release() {
	if chosen != nil {
		chosen.unhold()
	}
}

// setUp starts none of them. parent returns the cgroup that a probe is about.
func (e *executors) setUp(parent func() isolation.Cgroup) {
	name, dir := config.Executor.In(e.config()), filepath.Join(config.Dir.In(e.config()), "executors")
	e.own = &executor.Client{Name: name, SocketDir: e.store.SocketDir(name), Log: e.log}
	e.registry = &registry.Registry{Dir: dir, SocketDir: e.store.SocketDir, Parent: parent, Log: e.log}
}

func (e *executors) apply(plan registry.Plan) (warnings []string) {
	// The kernel makes and removes one cgroup at a time, so more CPUs would only take memory.
	e.own.Use(executor.Program{Timeout: config.ExecutorTimeout.In(e.config()), UsesOneCPU: true})
	return e.registry.Sync(plan)
}

// checkOffered returns the problems that it has found after so long.
func (e *executors) checkOffered(patience time.Duration) []string {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return e.registry.Check(ctx)
}

// holdChosen keeps the executor that a container chose, if it chose one, until its clean-up.
func (e *executors) holdChosen(c *container) {
	if name := c.snapshot().Info.Executor; registry.IsOptional(name) {
		c.chosen = &chosenExecutor{spec: e.chosenSpec}
		c.chosen.client, c.chosen.unhold = e.registry.Hold(name)
	}
}

// ownSpec leaves out the limits that only the chosen executor enforces.
func (e *executors) ownSpec(c *container, limits isolation.Limits) plugins.Container {
	if c.chosen != nil {
		limits = executor.Only(limits, e.support.Load().Enforced)
	}
	return c.spec(limits)
}

func (e *executors) chosenSpec(c *container) plugins.Container {
	spec, a := c.spec(c.snapshot().Limits), c.app.record
	spec.Dirs = append(a.UserDirs(), c.logDir, filepath.Dir(e.binary))
	if c.tmpDir != "" {
		spec.Dirs = append(spec.Dirs, c.tmpDir)
	}
	for _, root := range a.LocalRoots {
		spec.Dirs = append(spec.Dirs, filepath.Join(root, "filecache"))
	}
	return spec
}

// prepareWishes provides a container's volumes, and has the executor that it chose change its command.
func (e *executors) prepareWishes(c *container, r *launchRequest) error {
	mounts, err := e.provideVolumes(c, r.wishes)
	r.volumes = mounts
	chosen := c.chosen
	if err != nil || chosen == nil {
		return err
	}
	spec := e.chosenSpec(c)
	if spec.GPUs, err = e.gpusFor(c, r); err != nil {
		return err
	}
	chosen.mu.Lock()
	defer chosen.mu.Unlock()
	spec.Command, spec.Variables, spec.Volumes, chosen.owesCleanup = r.command, r.variables, mounts, true
	if r.wishes.isForEntrypoint {
		for _, list := range [][]string{spec.Command.Args, spec.Command.Env, spec.Variables} {
			for i := range list {
				list[i] = strings.ReplaceAll(list[i], "<LOG_DIR>", c.logDir)
			}
		}
	}
	showProgress := func(text string) {
		c.update(func(record *store.Container) { record.Info.Preparing = fmt.Sprintf("%.200s", text) })
	}
	r.command, err = chosen.client.PrepareWithProgress(c.ctx, spec, showProgress)
	showProgress("")
	chosen.prepared, chosen.limits = err == nil, spec.Limits
	for _, warning := range r.command.Warnings[:min(len(r.command.Warnings), maxWarnings)] {
		c.addWarning(fmt.Sprintf("%.500s", warning))
	}
	if err != nil || !r.command.ForwardsSignals {
		return err
	}
	// A later run of the node must know how to stop it.
	c.saving.Lock()
	defer c.saving.Unlock()
	c.update(func(record *store.Container) { record.ForwardsSignals = true })
	return e.store.SaveContainer(c.app.record.ID, c.snapshot())
}

// updateChosen tells a chosen executor the latest limits.
func (e *executors) updateChosen(c *container) {
	chosen := c.chosen
	chosen.mu.Lock()
	defer chosen.mu.Unlock()
	spec := e.chosenSpec(c)
	if !chosen.prepared || c.ctx.Err() != nil || reflect.DeepEqual(spec.Limits, chosen.limits) {
		return
	}
	chosen.limits = spec.Limits
	if err := chosen.client.Update(context.WithoutCancel(c.ctx), spec); err != nil {
		e.log.Warn("an executor has not applied a container's new limits", "container", c.id, "error", err)
		c.addWarning("a change of limits: " + err.Error())
	}
}

func (e *executors) cleanUpChosen(c *container) error {
	chosen := c.chosen
	chosen.mu.Lock()
	defer chosen.mu.Unlock()
	chosen.prepared = false
	if !chosen.owesCleanup {
		return nil
	}
	err := chosen.client.Cleanup(context.WithoutCancel(c.ctx), e.chosenSpec(c))
	chosen.owesCleanup = err != nil
	return err
}

// probe asks the executor what it can enforce now.
func (e *executors) probe(ctx context.Context) error {
	support, err := e.own.Probe(ctx, e.registry.Parent())
	if err == nil {
		e.support.Store(&support)
	}
	return err
}

func (e *executors) canEnforce(kind isolation.Limit) bool {
	return slices.Contains(e.support.Load().Enforced, kind)
}

func (e *executors) enforceable(limits isolation.Limits) error {
	for _, kind := range limits.Kinds() {
		if !e.canEnforce(kind) {
			return e.refusal(kind)
		}
	}
	return nil
}

// enforceableIn also counts what the container's chosen executor enforces.
func (e *executors) enforceableIn(r *store.Container) error {
	for _, kind := range r.Limits.Kinds() {
		if e.canEnforce(kind) {
			continue
		}
		if r.Info.Executor == e.own.Name || !slices.Contains(e.registry.Support(r.Info.Executor).Enforced, kind) {
			return e.refusal(kind)
		}
	}
	return nil
}

func (e *executors) refusal(kind isolation.Limit) error {
	if note := e.support.Load().Notes[kind]; note != "" {
		return fmt.Errorf("cannot enforce %s: %s", kind, note)
	}
	return fmt.Errorf("cannot enforce %s: the %s executor does not list it", kind, e.own.Name)
}
