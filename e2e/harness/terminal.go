package harness

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Terminal returns the path of a new pseudo-terminal, and what has been written to it.
func (s *Sandbox) Terminal(columns uint16) (path string, screen *LiveBuffer) {
	control, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	s.Must(err)
	fd := int(control.Fd())
	s.Must(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	s.Must(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: columns}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	s.Must(err)
	path, screen = fmt.Sprint("/dev/pts/", number), &LiveBuffer{}
	// While this is open, reading goes on between one process and the next.
	device, err := os.OpenFile(path, os.O_RDWR|unix.O_NOCTTY, 0)
	s.Must(err)
	s.Cleanup(func() { _ = device.Close() })
	go func() {
		defer control.Close()
		_, _ = io.Copy(screen, control)
	}()
	return path, screen
}

// Redirected runs nmd with some of a shell's redirections.
func (s *Sandbox) Redirected(redirections string, args ...string) *Process {
	return s.Start(nil, "sh", append([]string{"-c", `exec "$0" "$@" ` + redirections, Nmd}, args...)...)
}

// Visible is what is left on a terminal after lines have been erased.
func Visible(written string) (text string) {
	for line := range strings.Lines(strings.ReplaceAll(written, "\r\n", "\n")) {
		versions := strings.Split(line, "\r\x1b[K")
		text += versions[len(versions)-1]
	}
	return text
}
