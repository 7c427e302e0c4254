package namespaces

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nmd/nmd/internal/host/shim"
	"github.com/nmd/nmd/internal/host/users"
)

// tmpDirs are private to a sandbox. Each is a directory in its TmpDir, with the name that it maps to.
var tmpDirs = map[string]string{"/tmp": ".sandbox-tmp", "/var/tmp": ".sandbox-var-tmp"}

// Sandbox is the mounts of one container that can change nothing of the host's but some paths.
type Sandbox struct {
	// User opens and makes every path, so that a link of theirs leads nowhere that they could not go.
	User users.Account
	// TmpDir is the user's, and goes when the container does.
	TmpDir string
	Paths  []Path
}

// Path is one that a sandbox sees even if it is in /tmp.
type Path struct {
	Name       string
	IsWritable bool
	// IsVolume says that it has been checked, and that a link in it must be a later forgery.
	IsVolume bool
}

// CanSandbox fails on a kernel that cannot make a whole tree of mounts read-only.
func CanSandbox() error { return canSandbox() }

// canSandbox asks only once, since every heartbeat tells of it.
var canSandbox = sync.OnceValue(func() error {
	if err := unix.MountSetattr(-1, "", 0, &unix.MountAttr{}); errors.Is(err, unix.ENOSYS) {
		return errors.New("it needs Linux 5.12")
	}
	return nil
})

// graft is a copy of some mounts, and the place for it.
type graft struct {
	at     string
	mounts int
}

// Make returns the sandbox's namespaces, given those of its application. The caller closes them.
func (s Sandbox) Make(app shim.Namespaces) (shim.Namespaces, error) {
	made, err := inThread(func(shim.Namespaces) error {
		if err := enter(app); err != nil {
			return err
		}
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		// A mount that arrived from the host later would be writable.
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return os.NewSyscallError("mount", err)
		}
		return s.mount()
	})
	if err != nil {
		// It is not wrapped, since a read-only mount is no fault of the node's disks.
		return made, errors.New("cannot make its sandbox: " + err.Error())
	}
	return made, nil
}

func (s Sandbox) mount() error {
	grafts, err := s.copyMounts()
	defer func() {
		for _, g := range grafts {
			_ = unix.Close(g.mounts)
		}
	}()
	if err != nil {
		return err
	}
	if err := makeReadOnly(unix.AT_FDCWD, "/"); err != nil {
		return err
	}
	// A directory goes before what is in it, and a writable path over the same one that is not.
	slices.SortStableFunc(grafts, func(a, b graft) int { return strings.Compare(a.at, b.at) })
	for _, g := range grafts {
		if err := s.attach(g); err != nil {
			return fmt.Errorf("mount %s: %w", g.at, err)
		}
	}
	return nil
}

// copyMounts comes before anything is covered or made read-only.
func (s Sandbox) copyMounts() (grafts []graft, _ error) {
	add := func(at string, isWritable bool, open func() (int, error)) error {
		var source int
		err := s.User.Do(func() (err error) {
			source, err = open()
			return err
		})
		if err != nil {
			return fmt.Errorf("open %s: %w", at, err)
		}
		defer unix.Close(source)
		const flags = unix.OPEN_TREE_CLONE | unix.OPEN_TREE_CLOEXEC | unix.AT_RECURSIVE | unix.AT_EMPTY_PATH
		mounts, err := unix.OpenTree(source, "", flags)
		if err != nil {
			return fmt.Errorf("mount %s: %w", at, err)
		}
		grafts = append(grafts, graft{at, mounts})
		if isWritable {
			return nil
		}
		return makeReadOnly(mounts, "")
	}
	for dir, name := range tmpDirs {
		if _, missing := os.Stat(dir); missing != nil {
			continue
		}
		if err := add(dir, true, func() (int, error) { return s.openTmp(name) }); err != nil {
			return grafts, err
		}
	}
	paths := append([]Path{{Name: shmDir, IsWritable: true}, {Name: queuesDir, IsWritable: true}}, s.Paths...)
	for _, isWritable := range []bool{false, true} {
		for _, p := range paths {
			if p.IsWritable != isWritable {
				continue
			}
			// One of several local dirs may be broken, and not every host has /dev/mqueue.
			if err := add(p.Name, isWritable, p.open); err != nil && (p.IsVolume || !errors.Is(err, fs.ErrNotExist)) {
				return grafts, err
			}
		}
	}
	return grafts, nil
}

func (p Path) open() (int, error) {
	if p.IsVolume {
		return openWithoutLinks(unix.AT_FDCWD, p.Name)
	}
	return unix.Open(p.Name, unix.O_PATH|unix.O_CLOEXEC, 0)
}

// openTmp follows no link, since a relaunch finds what the last run has left.
func (s Sandbox) openTmp(name string) (int, error) {
	path := filepath.Join(s.TmpDir, name)
	err := os.Mkdir(path, 0o700)
	if err == nil {
		err = unix.Chmod(path, 0o1777) // Some programs refuse a /tmp with another mode.
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return -1, err
	}
	parent, err := openPath(s.TmpDir)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	return openWithoutLinks(parent, name)
}

func openWithoutLinks(dir int, path string) (int, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	return unix.Openat2(dir, path, &how)
}

func makeReadOnly(dir int, path string) error {
	attributes := &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}
	return os.NewSyscallError("mount_setattr",
		unix.MountSetattr(dir, path, unix.AT_RECURSIVE|unix.AT_EMPTY_PATH, attributes))
}

func (s Sandbox) attach(g graft) error {
	var target int
	err := s.User.Do(func() (err error) {
		if err := makeMountPoint(g.at, g.mounts); err != nil {
			return err
		}
		target, err = openPath(g.at)
		return err
	})
	if err != nil {
		return err
	}
	defer unix.Close(target)
	return unix.MoveMount(g.mounts, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}
