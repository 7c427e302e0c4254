package harness

import (
	"os"
	"runtime"
	"strconv"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// Namespace makes one of a kind, "net" or "mount", for the length of the test, and returns a process in it.
func (s *Sandbox) Namespace(kind string) (pid string) {
	s.Helper()
	holder := s.Start(nil, "unshare", "--"+kind, "sh", "-c", "echo up; exec sleep 3600").Prints("up", 1)
	return strconv.Itoa(holder.Command.Process.Pid)
}

// inNetwork calls a function on a thread that is in the network namespace of a process. The sockets that it opens stay there.
func inNetwork(pid string, act func() error) error {
	namespace, err := os.Open("/proc/" + pid + "/ns/net")
	if err != nil {
		return err
	}
	defer namespace.Close()
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so that the thread ends with the goroutine
		err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
		if err == nil {
			err = act()
		}
		result <- err
	}()
	return <-result
}

// setLink brings an interface of the calling thread's network namespace up or down.
func setLink(name string, up bool) error {
	link, err := netlink.LinkByName(name)
	if err != nil {
		return err
	}
	if up {
		return netlink.LinkSetUp(link)
	}
	return netlink.LinkSetDown(link)
}
