package node

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/nmd/nmd/internal/core/nodecore"
	"github.com/nmd/nmd/internal/host/shim"
	"github.com/nmd/nmd/internal/host/shim/shimclient"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/node/executor"
	"github.com/nmd/nmd/internal/worker/node/proctree"
	"github.com/nmd/nmd/isolation"
)

const shimPollInterval = 10 * time.Millisecond

// shimHold is the node's hold on a container that a shim has been given.
type shimHold struct {
	dir string
	// command is nil for a container that an earlier run launched.
	command *shimclient.Command
	// exited is closed once the shim has finished with the container, or has died.
	exited chan struct{}

	// start is zero if the command never ran, and exit is nil if the shim died first. They and lastTree are written
	// while the container is watched, and read after.
	start    shim.Start
	exit     *shim.Exit
	lastTree proctree.Tree
}

func newShimHold(dir string) *shimHold { return &shimHold{dir: dir, exited: make(chan struct{})} }

func (h *shimHold) isInherited() bool { return h.command == nil }

// awaitStart reports whether the command has started.
func (h *shimHold) awaitStart() bool {
	if !h.isInherited() {
		start := h.command.AwaitStart()
		if start != nil {
			h.start = *start
		}
		return start != nil
	}
	for {
		hadExited := isClosed(h.exited)
		start, err := shim.ReadStart(h.dir)
		if err == nil || hadExited {
			h.start = start
			return err == nil
		}
		time.Sleep(shimPollInterval)
	}
}

func (h *shimHold) awaitExit() {
	if !h.isInherited() {
		h.exit = h.command.AwaitExit()
		close(h.exited)
		return
	}
	<-h.exited
	if exit, err := shim.ReadExit(h.dir); err == nil {
		h.exit = &exit
	}
}

// newShimPool is called once the node knows its cgroups.
func (n *Node) newShimPool() *shimclient.Pool {
	return shimclient.NewPool(shimclient.Site{Owner: n.store.Dir(), V2: n.limiter.home.V2, V1: n.limiter.home.V1})
}

func (l *launcher) startShim(c *container) error {
	h, record := newShimHold(l.store.ContainerDir(c.app.record.ID, c.id)), c.snapshot()
	spec := executor.ShimSpec(c.spec(isolation.Limits{}), c.request.command)
	grace := cmp.Or(record.Grace, new(config.KillDelay.In(l.config())))
	spec.StateDir, spec.GraceNanoseconds, spec.MaxOutputBytes = h.dir, grace.Nanoseconds(), record.MaxLogBytes
	spec.Input = c.request.direct != nil && c.request.direct.Input
	c.applyStanding(&spec)
	defer c.request.closeShimFiles()
	if err := l.openShimFiles(c); err != nil {
		return err
	}
	files := c.request.shimFiles
	spec.Written, spec.Rotation = files.written, files.rotation
	if files.rotation.Files > 0 {
		spec.MaxOutputBytes = 0 // The rotation keeps to the cap, however much is written.
	}
	sharesWith := c.app.record.ID
	if record.WatchedMemoryBytes > 0 {
		// After a rollback the released node would charge it with the memory of all its shim's descendants.
		sharesWith = ""
	}
	err := l.inNamespaces(c, spec, func(spec shim.Spec) (err error) {
		h.command, err = l.shims().Run(sharesWith, spec, files.Files)
		return err
	})
	if _, isNodesFault := errors.AsType[shimclient.ShimError](err); isNodesFault {
		l.checks.noteFault(err)
	}
	if err != nil {
		return err
	}
	l.checks.faults.Store(0)
	c.shim, c.request = h, nil
	return nil
}

// findShim returns the hold on a container that an earlier run may have launched, and what shows whether it did.
func findShim(dir string) (*shimHold, nodecore.ShimTraces) {
	h := newShimHold(dir)
	lifeline, err := os.OpenFile(filepath.Join(dir, shim.LifelineFile), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	traces := nodecore.ShimTraces{HasLifeline: !errors.Is(err, fs.ErrNotExist)}
	traces.IsAlive = err == nil && hasWriter(lifeline)
	// This is looked at last, since a shim that was alive a moment ago may have taken it.
	traces.HasSpec = shim.HasSpec(dir)
	if !traces.IsAlive {
		_ = lifeline.Close()
		close(h.exited)
		return h, traces
	}
	go func() {
		_, _ = lifeline.Read(make([]byte, 1)) // Nothing is ever written.
		_ = lifeline.Close()
		close(h.exited)
	}()
	return h, traces
}

func hasWriter(fifo *os.File) (has bool) {
	if raw, err := fifo.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_, err := syscall.Read(int(fd), make([]byte, 1))
			has = errors.Is(err, syscall.EAGAIN)
		})
	}
	return has
}

// openInput waits until the command runs, and returns a write end of its stdin that does not block. The error is an
// fs.ErrNotExist if it has no input, if that has been ended, or if the command has.
func (c *container) openInput(ctx context.Context) (*os.File, error) {
	if err := c.awaitRunning(ctx); err != nil {
		return nil, err
	}
	h := c.live.Load()
	if h == nil {
		return nil, shimclient.ErrNoInput
	}
	return shimclient.OpenInput(ctx, h.dir)
}

// endInput gives the command its end of file, once what openInput has returned is closed too. It may be repeated.
func (c *container) endInput(ctx context.Context) error {
	err := c.awaitRunning(ctx)
	if errors.Is(err, shimclient.ErrNoInput) {
		return nil
	}
	h := c.live.Load()
	if err != nil || h == nil {
		return err
	}
	return shimclient.EndInput(ctx, h.dir)
}

func (c *container) awaitRunning(ctx context.Context) error {
	select {
	case <-c.running:
		return nil
	case <-c.complete:
		return shimclient.ErrNoInput
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
