// Package shim is the small process that stands between the node and the containers of one application. It starts
// each command inside its cgroups, stays outside them, copies the command's output to files and writes the exit
// status to disk. A container needs nothing more from the node once its order has been sent. Package shimclient is the
// node's side.
//
// The shim is the nmd binary itself, taking over in this package's init. Go initialises a package as soon as its
// imports are, so importing no more than strconv, syscall and what those import gets here before gRPC and the rest have
// spent time and memory on theirs. Keep it that way.
package shim

import (
	"sync"
	"syscall"
	"unsafe"

	"github.com/nmd/nmd/internal/host/unmap"
)

// The shim's environment.
const (
	// Variable makes a process a shim. It names the directory of whoever started it, for those who look at processes.
	Variable = "NMD_SHIM"
	// HomeVariable has a line for each v1 cgroup into which the shim moves first, out of the node's systemd unit.
	HomeVariable = "NMD_SHIM_HOME"
)

// ordersFD is the socket on which the node sends orders. The shim ends once that and all its containers have.
const ordersFD = 3

// ProcessName is what ps and top show for a shim.
const ProcessName = "nmd-shim"

const setChildSubreaper = 36 // PR_SET_CHILD_SUBREAPER

func init() {
	if _, isShim := syscall.Getenv(Variable); isShim {
		if serve() != nil {
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}
}

// server is what a shim's containers share.
type server struct {
	poller *poller
	reaper *reaper
	// resets undo in each command what it would inherit from the shim.
	resets []call
	// unprepared is why no command can be started.
	unprepared error
	// work counts the containers, and the socket while it is open.
	work sync.WaitGroup
}

func serve() error {
	syscall.CloseOnExec(ordersFD)
	name := []byte(ProcessName + "\x00")
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_NAME, uintptr(unsafe.Pointer(&name[0])), 0)
	dropSignalHandlers()
	poller, err := newPoller()
	if err != nil {
		return err
	}
	s := &server{poller: poller, reaper: newReaper(), resets: inheritanceResets(), unprepared: prepareSelf()}
	s.work.Add(1)
	if _, err := poller.watch(ordersFD, s.takeOrder); err != nil {
		return err
	}
	// Several MiB of the binary are needed only to start the shim, or a container.
	go poller.run(unmap.Binary)
	s.work.Wait()
	return nil
}

// takeOrder runs one order's container to its end.
func (s *server) takeOrder(orders watch) {
	spec, fds, err := receiveOrder()
	if err != nil {
		s.work.Done()
		return
	}
	if s.unprepared != nil {
		s.unprepared = prepareSelf()
	}
	unprepared := s.unprepared
	defer s.work.Done()
	if spec.IsExec {
		orders.remove()
		s.runExec(spec, fds, unprepared)
		return
	}
	s.work.Add(1)
	s.poller.noteWork()
	orders.again()
	c := &container{server: s, spec: spec, files: Files{fds[0], fds[1], fds[2], fds[3], fds[4], fds[5]}}
	c.run(unprepared)
}

// prepareSelf may be repeated.
func prepareSelf() error {
	for rest, _ := syscall.Getenv(HomeVariable); rest != ""; {
		var dir string
		dir, rest, _ = cut(rest, '\n')
		if err := writeFile(dir+"/cgroup.procs", 0, []byte("0")); err != nil {
			return err
		}
	}
	// Orphans come to the shim instead of init, so its containers stay one process tree.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, 1, 0); errno != 0 {
		return failure{"become a subreaper", errno}
	}
	// A container that inherited the daemon's protection would hang at its memory limit, not die.
	const oomAdjustment = "/proc/self/oom_score_adj"
	if value, err := readFile(oomAdjustment); err == nil && len(value) > 0 && value[0] == '-' {
		return writeFile(oomAdjustment, 0, []byte("0"))
	}
	return nil
}
