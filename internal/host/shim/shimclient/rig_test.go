package shimclient

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/nmd/nmd/internal/host/reexec"
	"github.com/nmd/nmd/internal/host/shim"
)

// These tests run real shims, which are the test binary. A plain directory stands for each cgroup, so they need no root.
// What real cgroups add is tested in e2e.

type rig struct {
	*testing.T
	*Pool
}

func newRig(t *testing.T) rig {
	t.Parallel()
	r := rig{t, NewPool(Site{Owner: t.Name()})}
	t.Cleanup(r.Close)
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r rig) eventually(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

// spec has one directory for the container's state, work, logs and cgroup.
func (r rig) spec(script string) shim.Spec {
	dir := r.TempDir()
	r.must(os.WriteFile(dir+"/tasks", nil, 0o600))
	return shim.Spec{
		StateDir: dir, Dir: dir, V1Cgroups: []string{dir},
		Args: []string{"sh", "-c", script}, Env: []string{"PATH=" + reexec.DefaultPath},
	}
}

const untilGate = "until [ -e gate ]; do sleep 0.01; done; "

type container struct {
	rig
	*Command
	start shim.Start
}

func (r rig) order(app string, spec shim.Spec) *container {
	r.Helper()
	log, err := os.Create(spec.StateDir + "/log")
	r.must(err)
	defer log.Close()
	return r.orderWithLog(app, spec, log)
}

func (r rig) orderWithLog(app string, spec shim.Spec, log *os.File) *container {
	r.Helper()
	files := shim.Files{Stdout: int(log.Fd()), Stderr: int(log.Fd())}
	r.must(files.Reserve(spec.StateDir, spec.Env))
	defer CloseAll(files.Start, files.Exit, files.Lifeline)
	command, err := r.Pool.Run(app, spec, files)
	r.must(err)
	r.must(command.pipe.SetDeadline(time.Now().Add(time.Minute)))
	return &container{rig: r, Command: command}
}

func (r rig) run(app, script string) *container {
	r.Helper()
	return r.order(app, r.spec(script)).starts()
}

func (c *container) starts() *container {
	c.Helper()
	start := c.AwaitStart()
	if start == nil {
		c.Fatalf("it did not start: %+v", c.exit)
	}
	c.start = *start
	return c
}

func (c *container) exits(code int) *container {
	c.Helper()
	told := c.AwaitExit()
	written, err := shim.ReadExit(c.stateDir)
	if told == nil || told.Code != code || *told != written {
		c.Fatalf("told %+v, wrote %+v, %v; want the code %d", told, written, err, code)
	}
	return c
}

func (c *container) openGate() *container {
	c.must(os.WriteFile(c.stateDir+"/gate", nil, 0o600))
	return c
}

func (c *container) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(c.stateDir, name))
	return string(data)
}

func (c *container) logs(want string) {
	c.Helper()
	if got := c.read("log"); got != want {
		c.Errorf("logged %.200q, want %.200q", got, want)
	}
}

func (r rig) ends(pid int) {
	r.Helper()
	r.eventually("a shim to end", func() bool { return syscall.Kill(pid, 0) != nil })
}
