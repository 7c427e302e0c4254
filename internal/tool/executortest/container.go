package executortest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/nmd/nmd/internal/host/reexec"
	"github.com/nmd/nmd/internal/host/shim"
	"github.com/nmd/nmd/internal/host/shim/shimclient"
	"github.com/nmd/nmd/internal/worker/node/cgtree"
	"github.com/nmd/nmd/internal/worker/node/executor"
	"github.com/nmd/nmd/internal/worker/node/proctree"
	"github.com/nmd/nmd/isolation"
	"github.com/nmd/nmd/plugins"
)

const (
	// runPatience is for a command, none of which has more than a second's work.
	runPatience  = time.Minute
	pollInterval = 10 * time.Millisecond
)

// container is taken through its life one step at a time.
type container struct {
	*host
	spec    plugins.Container
	command plugins.Command
	shimDir string
	// exited is nil until it has been started.
	exited chan struct{}
}

// with gives act a container that would run the witness, and then tidies up after it.
func (h *host) with(ctx context.Context, limits isolation.Limits, args []string, act func(*container) error) error {
	id := fmt.Sprintf("%s%06d", h.idPrefix, h.made.Add(1))
	base := filepath.Join(h.dir, id)
	c := &container{host: h, shimDir: filepath.Join(base, "shim"), spec: plugins.Container{
		ID: id, User: h.user, WorkDir: filepath.Join(base, "work"), LogDir: filepath.Join(base, "logs"), Limits: limits,
		Command: plugins.Command{
			Args: append([]string{h.witness}, args...),
			Env:  []string{"PATH=" + reexec.DefaultPath, "CONTAINER_ID=" + id},
		},
	}}
	c.spec.Dirs = []string{c.spec.WorkDir, c.spec.LogDir, filepath.Dir(h.witness)}
	c.set(h.Variables...)
	c.set("GOMAXPROCS=2")
	if options, isSet := os.LookupEnv("GORACE"); isSet {
		c.set("GORACE=" + options)
	}
	err := errors.Join(h.makeDir(base, nil), h.makeDir(c.shimDir, nil),
		h.makeDir(c.spec.WorkDir, &h.user), h.makeDir(c.spec.LogDir, &h.user))
	if err == nil && h.tree != nil {
		c.spec.Cgroup = cgtree.ContainerCgroup(h.tree.Batch(), id, limits.Kinds())
		_, err = h.tree.Restore()
	}
	if err != nil {
		return err
	}
	err = act(c)
	if cleanErr := c.cleanUp(context.WithoutCancel(ctx)); err == nil {
		return cleanErr
	}
	return err
}

// set adds variables of the application's.
func (c *container) set(variables ...string) {
	c.spec.Command.Env = append(c.spec.Command.Env, variables...)
	c.spec.Variables = append(c.spec.Variables, variables...)
}

// ownSpec leaves out the limits that the subject claims, so that nothing else enforces them.
func (c *container) ownSpec() plugins.Container {
	spec := c.spec
	spec.Limits = executor.Only(spec.Limits, slices.DeleteFunc(spec.Limits.Kinds(), c.isClaimed))
	return spec
}

func (h *host) isClaimed(kind isolation.Limit) bool { return slices.Contains(h.claims.Enforced, kind) }

func (c *container) prepare(ctx context.Context) (err error) {
	if c.own != nil {
		if _, err := c.own.Prepare(ctx, c.ownSpec()); err != nil {
			return err
		}
	}
	c.command, err = c.client.PrepareWithProgress(ctx, c.spec, func(text string) { c.progress.Store(&text) })
	return err
}

// bare is the spec as every call but Prepare gets it.
func (c *container) bare() plugins.Container {
	spec := c.spec
	spec.Command, spec.Variables = plugins.Command{}, nil
	return spec
}

func (c *container) update(ctx context.Context, limits isolation.Limits) error {
	c.spec.Limits = limits
	if c.own != nil {
		if err := c.own.Update(ctx, c.ownSpec()); err != nil {
			return err
		}
	}
	return c.client.Update(ctx, c.bare())
}

func (c *container) start() error {
	spec := executor.ShimSpec(c.spec, c.command)
	spec.StateDir = c.shimDir
	var logs [2]int
	for i, name := range []string{"stdout", "stderr"} {
		file, err := os.Create(filepath.Join(c.shimDir, name))
		if err != nil {
			return err
		}
		defer file.Close()
		logs[i] = int(file.Fd())
	}
	shims := shimclient.NewPool(shimclient.Site{Owner: c.shimDir})
	files := shim.Files{Stdout: logs[0], Stderr: logs[1]}
	err := files.Reserve(spec.StateDir, nil)
	defer shimclient.CloseAll(files.Start, files.Exit, files.Lifeline)
	var command *shimclient.Command
	if err == nil {
		command, err = shims.Run("", spec, files)
	}
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	c.exited = exited
	go func() {
		defer close(exited)
		command.AwaitStart()
		command.AwaitExit() // What matters is in the exit file.
		shims.Close()
	}()
	return nil
}

func (c *container) launch(ctx context.Context) error {
	if err := c.prepare(ctx); err != nil {
		return err
	}
	return c.start()
}

func (c *container) wait(ctx context.Context) (shim.Exit, error) {
	select {
	case <-c.exited:
		return shim.ReadExit(c.shimDir)
	case <-ctx.Done():
		return shim.Exit{}, context.Cause(ctx)
	case <-time.After(runPatience):
		return shim.Exit{}, fmt.Errorf("the command had not ended after %s", runPatience)
	}
}

// endsWith waits for an exit code.
func (c *container) endsWith(ctx context.Context, code int) error {
	exit, err := c.wait(ctx)
	if err != nil || exit.Code == code {
		return err
	}
	return fmt.Errorf("the exit code is %d, and should be %d%s", exit.Code, code, c.complaint(exit))
}

func (c *container) complaint(exit shim.Exit) string {
	if text := strings.Join(strings.Fields(exit.Message+" "+c.output("stderr")), " "); text != "" {
		return fmt.Sprintf(": %.400s", text)
	}
	return ""
}

// succeeds waits until a command that has been prepared has run.
func (c *container) succeeds(ctx context.Context) error {
	if err := c.start(); err != nil {
		return err
	}
	return c.endsWith(ctx, 0)
}

func (c *container) run(ctx context.Context) error {
	if err := c.prepare(ctx); err != nil {
		return err
	}
	return c.succeeds(ctx)
}

func (c *container) output(stream string) string {
	text, _ := os.ReadFile(filepath.Join(c.shimDir, stream))
	return string(text)
}

// launchAndAwait returns once a witness that waits for a signal is ready for it.
func (c *container) launchAndAwait(ctx context.Context) error {
	return inTurn(ctx, c.launch, c.awaitWitness)
}

func (c *container) awaitWitness(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, runPatience,
		errors.New("the command's output does not arrive while it runs"))
	defer cancel()
	for !strings.Contains(c.output("stdout"), waitingWord) {
		select {
		case <-c.exited:
			exit, _ := shim.ReadExit(c.shimDir)
			return fmt.Errorf("a command that waits has ended, with the code %d%s", exit.Code, c.complaint(exit))
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
	return nil
}

func (c *container) signal(signal syscall.Signal) {
	start, _ := shim.ReadStart(c.shimDir) // Until the command has started there is nothing to signal.
	processes := new(proctree.Scanner).Descendants(start.ShimPID, 0)
	if c.command.ForwardsSignals && signal != syscall.SIGKILL {
		processes = slices.DeleteFunc(processes, func(p procfs.ProcStat) bool { return p.PID != start.PID })
	}
	processes.Signal(signal)
}

func (c *container) kill(ctx context.Context) error {
	for c.exited != nil {
		select {
		case <-c.exited:
			c.exited = nil
		case <-ctx.Done():
			return errors.New("the command cannot be killed")
		case <-time.After(pollInterval):
			c.signal(syscall.SIGKILL)
		}
	}
	if c.tree == nil {
		return nil
	}
	return c.spec.Cgroup.Kill(ctx)
}

func (c *container) cleanUp(ctx context.Context) error {
	killing, cancel := context.WithTimeout(ctx, runPatience)
	defer cancel()
	err := c.kill(killing)
	if cleanErr := c.client.Cleanup(ctx, c.bare()); cleanErr != nil {
		err = errors.Join(err, fmt.Errorf("its Cleanup failed, which a node would repeat for ever: %w", cleanErr))
	}
	if c.own == nil {
		return err
	}
	removing, cancel := context.WithTimeout(ctx, runPatience)
	defer cancel()
	return errors.Join(err, c.own.Cleanup(removing, c.ownSpec()))
}
