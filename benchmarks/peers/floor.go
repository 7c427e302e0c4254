package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"
)

// floorSettings are the limits that the other sides set, by controller.
var floorSettings = map[string]map[string]string{
	"cpu":     {"cpu.shares": "1024", "cpu.cfs_quota_us": fmt.Sprint(launchCores * cpuPeriod)},
	"memory":  {"memory.limit_in_bytes": fmt.Sprint(containerMiB << 20)},
	"pids":    {"pids.max": fmt.Sprint(launchPids)},
	"cpuacct": nil, "freezer": nil, "blkio": nil,
}

var floorCounters = map[string]string{
	"cpu": "cpu.stat", "cpuacct": "cpuacct.usage", "memory": "memory.max_usage_in_bytes",
}

// floor does, in this process, only what no launch can do without: a directory, a record, six cgroups with limits,
// a fork as another user, the wait, the usage and the removal.
type floor struct {
	work string
	// cgroups are the container's by controller. Controllers that are mounted together share one of dirs.
	cgroups map[string]string
	dirs    []string
}

// newFloor takes a number that tells floors apart which run at the same time.
func newFloor(dir string, number int) (*floor, error) {
	process, err := procfs.Self()
	if err != nil {
		return nil, err
	}
	memberships, err := process.Cgroups()
	name := fmt.Sprint("floor-benchmark-", os.Getpid(), "-", number)
	f := &floor{work: filepath.Join(dir, name), cgroups: map[string]string{}}
	for _, m := range memberships {
		path := filepath.Join(cgroupMounts, mountName(m), m.Path, name)
		for _, controller := range m.Controllers {
			if _, isUsed := floorSettings[controller]; isUsed {
				f.cgroups[controller], f.dirs = path, append(f.dirs, path)
			}
		}
	}
	f.dirs = slices.Compact(f.dirs)
	return f, err
}

func (f *floor) run(args ...string) error {
	err := errors.Join(os.MkdirAll(f.work+"/tmp", 0o777), os.WriteFile(f.work+"/record", make([]byte, 600), 0o600))
	for _, dir := range f.dirs {
		err = errors.Join(err, os.Mkdir(dir, 0o755))
	}
	for controller, settings := range floorSettings {
		for file, value := range settings {
			err = errors.Join(err, os.WriteFile(filepath.Join(f.cgroups[controller], file), []byte(value), 0))
		}
	}
	if err == nil {
		err = f.runCommand(args)
	}
	for controller, file := range floorCounters {
		_, readErr := os.ReadFile(filepath.Join(f.cgroups[controller], file))
		err = errors.Join(err, readErr)
	}
	for _, dir := range f.dirs {
		err = errors.Join(err, syscall.Rmdir(dir))
	}
	return errors.Join(err, os.RemoveAll(f.work))
}

// runCommand forks from a thread that has joined the cgroups, because moving a whole process takes a global lock.
func (f *floor) runCommand(args []string) error {
	output, err := os.Create(f.work + "/stdout")
	if err != nil {
		return err
	}
	defer output.Close()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	joinErr := f.moveThread("tasks")
	pid, err := syscall.ForkExec(args[0], args, &syscall.ProcAttr{
		Env: []string{"LANG=" + os.Getenv("LANG")}, // A node passes it on, and a shell takes time to load it.
		Dir: f.work, Files: []uintptr{0, output.Fd(), output.Fd()},
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: &syscall.Credential{Uid: nobody, Gid: nobody}},
	})
	leaveErr := f.moveThread("../tasks")
	if err == nil {
		_, err = syscall.Wait4(pid, nil, 0, nil)
	}
	return errors.Join(joinErr, err, leaveErr)
}

func (f *floor) runInShell(command string) error { return f.run("/bin/bash", "-c", command) }

// floorRate returns how many shells a second the floor runs, with every CPU busy.
func floorRate(dir string, count int) (perSecond float64, _ error) {
	var workers errgroup.Group
	var taken atomic.Int64
	began := time.Now()
	for number := range 2 * runtime.NumCPU() {
		workers.Go(func() error {
			f, err := newFloor(dir, number)
			for err == nil && taken.Add(1) <= int64(count) {
				err = f.runInShell("true")
			}
			return err
		})
	}
	err := workers.Wait()
	return float64(count) / time.Since(began).Seconds(), err
}

func (f *floor) moveThread(tasks string) (err error) {
	for _, dir := range f.dirs {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, tasks), []byte("0"), 0))
	}
	return err
}
