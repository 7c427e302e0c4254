package shimclient

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/nmd/nmd/internal/host/shim"
)

// exec returns once the script has printed a number.
func (r rig) exec(script string) (_ *Exec, printed int) {
	output, theirs, err := os.Pipe()
	r.must(err)
	defer output.Close()
	defer theirs.Close()
	e, err := r.Exec(r.spec(script), [3]*os.File{theirs, theirs, theirs})
	r.must(err)
	_, err = fmt.Fscan(bufio.NewReader(output), &printed)
	r.must(err)
	return e, printed
}

func TestAnExecLeavesNoProcessHoweverItEnds(t *testing.T) {
	r := newRig(t)
	// The shell reports a child that a signal has ended, which on the closed pipe would end the shell too.
	const detach = "exec 2>/dev/null; trap 'exit 4' USR1; (setsid sleep 600 & echo $!); "
	for _, c := range []struct {
		script string
		end    func(*Exec)
		code   int
		err    error
	}{
		{"exit 3", func(*Exec) {}, 3, nil},
		{"while :; do sleep 0.01; done", func(e *Exec) { e.Signal(syscall.SIGUSR1) }, 4, nil},
		{"sleep 600", (*Exec).End, 137, ErrExecEnded},
		{"sleep 600", func(*Exec) { r.Close() }, 137, ErrExecEnded},
	} {
		e, detached := r.exec(detach + c.script)
		c.end(e)
		exit, err := e.Wait()
		if exit.Code != c.code || !errors.Is(err, c.err) || syscall.Kill(detached, 0) == nil {
			t.Errorf("%s: %+v, %v, or process %d is left", c.script, exit, err, detached)
		}
	}
}

func TestASignalWaitsForTheStartOfAnExec(t *testing.T) {
	r := newRig(t)
	null, err := os.Open(os.DevNull)
	r.must(err)
	defer null.Close()
	for range 10 {
		e, err := r.Exec(r.spec("exec sleep 30"), [3]*os.File{null, null, null})
		r.must(err)
		e.Signal(syscall.SIGUSR1)
		if exit, err := e.Wait(); exit.Signal != int(syscall.SIGUSR1) {
			t.Fatalf("%+v, %v", exit, err)
		}
	}
}

func TestTheEnvironmentIsKeptBesideTheStart(t *testing.T) {
	r := newRig(t)
	spec := r.spec("true")
	spec.Env = append(spec.Env, "A=1", "B=\n=")
	r.order("app", spec).starts().exits(0)
	if env, err := shim.ReadEnvironment(spec.StateDir); !slices.Equal(env, spec.Env) {
		t.Errorf("got %q, %v", env, err)
	}
}
