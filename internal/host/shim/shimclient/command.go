package shimclient

import (
	"bufio"
	"io"
	"os"
	"syscall"

	"github.com/nmd/nmd/internal/host/shim"
)

// newsBufferBytes holds a start and the usual exit.
const newsBufferBytes = 256

// Command is one that a shim has been ordered to run. One goroutine calls AwaitStart, and then AwaitExit.
type Command struct {
	stateDir string
	pipe     *os.File
	news     *bufio.Reader
	release  func()
	exit     *shim.Exit
}

// ShimError is a failure to reach a shim, where any other in Run is the container's own or its disk's.
type ShimError struct{ error }

func (e ShimError) Unwrap() error { return e.error }

// Run has a command run. The caller has opened the logs and reserved the other files, and closes them. The containers
// of one app share a shim if they have cgroups, and with an empty app the container has its own. After an error the
// command will not run.
func (p *Pool) Run(app string, spec shim.Spec, files shim.Files) (*Command, error) {
	order, err := spec.Order()
	if err != nil {
		return nil, err
	}
	var news [2]int
	if err := syscall.Pipe2(news[:], syscall.O_CLOEXEC|syscall.O_NONBLOCK); err != nil {
		return nil, os.NewSyscallError("pipe2", err)
	}
	files.News = news[1]
	defer CloseAll(files.News)
	if !spec.HasCgroup() {
		app = ""
	}
	release, err := p.send(app, order, files.Rights(spec.Namespaces))
	if err != nil {
		CloseAll(news[0])
		return nil, ShimError{err}
	}
	pipe := os.NewFile(uintptr(news[0]), "news")
	return &Command{
		stateDir: spec.StateDir, pipe: pipe, news: bufio.NewReaderSize(pipe, newsBufferBytes), release: release,
	}, nil
}

// CloseAll skips a descriptor that is negative.
func CloseAll(fds ...int) {
	for _, fd := range fds {
		if fd >= 0 {
			_ = syscall.Close(fd)
		}
	}
}

// AwaitStart returns nil if the command could not be started, or its shim has died first.
func (c *Command) AwaitStart() *shim.Start {
	var start *shim.Start
	start, c.exit = c.next()
	if start != nil || c.exit != nil {
		return start
	}
	// The shim may have died between writing a result and telling of it.
	if written, err := shim.ReadStart(c.stateDir); err == nil {
		return &written
	}
	return nil
}

// AwaitExit returns once the shim has finished with the container. It returns nil if the shim died before the command.
func (c *Command) AwaitExit() *shim.Exit {
	defer c.release()
	defer c.pipe.Close()
	if c.exit == nil {
		_, c.exit = c.next()
	}
	if c.exit != nil {
		return c.exit
	}
	if written, err := shim.ReadExit(c.stateDir); err == nil {
		return &written
	}
	return nil
}

// next returns neither once the shim has died.
func (c *Command) next() (*shim.Start, *shim.Exit) {
	var header [shim.HeaderBytes]byte
	if _, err := io.ReadFull(c.news, header[:]); err != nil {
		return nil, nil
	}
	body := make([]byte, shim.BodyBytes(header))
	if _, err := io.ReadFull(c.news, body); err != nil {
		return nil, nil
	}
	return shim.ParseNews(body)
}
