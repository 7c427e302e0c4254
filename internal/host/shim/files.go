package shim

import "syscall"

// The files in a container's state directory. A shim outlives the node that started it, so later and earlier
// releases must be able to read what it writes.
const (
	// specFile says that no shim has begun to start the command. It is the room for startFile, and is renamed to that.
	specFile  = "spec"
	startFile = "start"
	exitFile  = "exit"
	// LifelineFile is a FIFO that only the shim has open for writing, until it has finished with the container. So a
	// node can watch a container that it has not started, with no thread and no pid that could be another's by now.
	LifelineFile = "alive"
)

// NotStarted is the Code of a command that could not be started through no fault of its own.
const NotStarted = -1

// Start is how the command began. Its pids hold only while the shim lives.
type Start struct {
	PID, ShimPID    int
	UnixNanoseconds int64
	// Namespaces are the shim's descriptors.
	Namespaces Namespaces
}

// Exit is how the command ended.
type Exit struct {
	// Code is as a shell would give it, or NotStarted.
	Code int
	// Signal tells a real signal from an exit code that looks like one.
	Signal                    int
	UnixNanoseconds, OOMKills int64
	// These two cover the processes that had been reaped by then; the peak is that of the largest.
	CPUNanoseconds, PeakBytes int64
	TooMuchOutput             bool
	Message                   string
}

// lostOutputPrefix starts the Message of an exit whose output could not all be written.
const lostOutputPrefix = "some of its output was lost: "

// LostOutput reports whether Message says that the log files lack part of the command's output.
func (e Exit) LostOutput() bool {
	return len(e.Message) >= len(lostOutputPrefix) && e.Message[:len(lostOutputPrefix)] == lostOutputPrefix
}

// Reserve makes the lifeline, sets room aside for the results, and keeps env for ReadEnvironment. The caller closes the
// three, even after a failure.
func (f *Files) Reserve(dir string, env []string) (err error) {
	f.Start, f.Exit, f.Lifeline = closed, closed, closed
	// A lifeline with no spec beside it means that the command has been started, so the spec comes first.
	f.Start, err = reserve(dir+"/"+specFile, withEnvironment(env))
	if err != nil {
		return err
	}
	f.Exit, err = reserve(dir+"/"+exitFile, emptyBlock[:])
	if err != nil {
		return err
	}
	lifeline := dir + "/" + LifelineFile
	if err := syscall.Mkfifo(lifeline, 0o600); err != nil && err != syscall.EEXIST {
		return failure{"mkfifo " + lifeline, err}
	}
	// Opened for writing alone, it would wait for a reader.
	f.Lifeline, err = open(lifeline, syscall.O_RDWR)
	return err
}

// HasSpec reports whether the command is sure not to have been started.
func HasSpec(dir string) bool { return syscall.Access(dir+"/"+specFile, 0) == nil }

// DropSpec deletes a spec that no shim will take.
func DropSpec(dir string) { _ = syscall.Unlink(dir + "/" + specFile) }

// takeSpec must succeed before the command starts, or a later node could start it again.
func takeSpec(dir string) error {
	if err := syscall.Rename(dir+"/"+specFile, dir+"/"+startFile); err != nil {
		return failure{"rename " + dir + "/" + specFile, err}
	}
	return nil
}

// ReadStart fails if the command has not started.
func ReadStart(dir string) (Start, error) {
	r, err := readRecord(dir, startFile)
	return startOf(r), err
}

func startOf(r record) Start {
	var fds []int
	for _, fd := range r.all("namespace_fd") {
		fds = append(fds, int(number(fd)))
	}
	return Start{
		PID: int(r.number("pid")), ShimPID: int(r.number("shim_pid")), UnixNanoseconds: r.number("time_ns"),
		Namespaces: namespacesOf(fds),
	}
}

func (s Start) record() record {
	r := make(record, 0, 6).withNumber("pid", int64(s.PID)).withNumber("shim_pid", int64(s.ShimPID)).
		withNumber("time_ns", s.UnixNanoseconds)
	for _, fd := range s.Namespaces.List() {
		r = r.withNumber("namespace_fd", int64(fd))
	}
	return r
}

// ReadExit fails if the shim has not seen its command end.
func ReadExit(dir string) (Exit, error) {
	r, err := readRecord(dir, exitFile)
	return exitOf(r), err
}

func exitOf(r record) Exit {
	return Exit{
		Code: int(r.number("code")), Signal: int(r.number("signal")), UnixNanoseconds: r.number("time_ns"),
		OOMKills: r.number("oom_kills"), CPUNanoseconds: r.number("cpu_ns"), PeakBytes: r.number("peak_bytes"),
		TooMuchOutput: r.text("too_much_output") != "", Message: r.text("message"),
	}
}

func (e Exit) record() record {
	r := make(record, 0, 8).withNumber("code", int64(e.Code)).withNumber("signal", int64(e.Signal)).
		withNumber("time_ns", e.UnixNanoseconds).withNumber("oom_kills", e.OOMKills).
		withNumber("cpu_ns", e.CPUNanoseconds).withNumber("peak_bytes", e.PeakBytes).
		withFlag("too_much_output", e.TooMuchOutput)
	// Last, because a long one is cut.
	return r.with("message", e.Message)
}

func failed(err error) Exit {
	exit := Exit{Code: NotStarted, UnixNanoseconds: now(), Message: err.Error()}
	if own, ok := err.(execFailure); ok {
		exit.Code = own.code
	}
	return exit
}
