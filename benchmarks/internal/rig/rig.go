// Package rig builds nmd and runs its daemons for a benchmark.
package rig

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nmd/nmd/internal/testenv"
	"github.com/nmd/nmd/internal/worker/config"
)

// Rig is a scratch directory with a fresh build. The caller removes Dir.
type Rig struct{ Dir, Binary string }

// New also keeps this process's children from reading the machine's configuration.
func New() (Rig, error) {
	// A node with a long path needs one more directory for each container, and one that is installed has a short one.
	dir, err := os.MkdirTemp("/var/tmp", "nmd-b")
	if err != nil {
		return Rig{}, err
	}
	r := Rig{dir, filepath.Join(dir, "nmd")}
	build := exec.Command("go", "build", "-o", r.Binary, "github.com/nmd/nmd/nmd")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return r, errors.Join(build.Run(), os.Chmod(dir, 0o755), os.Setenv("HADOOP_CONF_DIR", dir), os.Unsetenv("NMD_RM"))
}

// Daemon is one that has said that it is ready.
type Daemon struct {
	*exec.Cmd
	// Facts are the values on that line.
	Facts map[string]string
}

// Start runs "rm", "node" or "dev" on free ports, in a directory of that name.
func (r Rig) Start(kind string, definitions ...string) (Daemon, error) {
	args := []string{kind, "--dir", filepath.Join(r.Dir, kind), "-D", config.FullPercent.To("100")}
	for _, key := range config.Addresses {
		args = append(args, "-D", key.To("127.0.0.1:0"))
	}
	for _, definition := range definitions {
		args = append(args, "-D", definition)
	}
	d := Daemon{exec.Command(r.Binary, args...), map[string]string{}}
	log, err := d.StderrPipe()
	if err == nil {
		err = d.Start()
	}
	if err != nil {
		return d, err
	}
	var last string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		last = lines.Text()
		if strings.Contains(last, "msg=ready") {
			for field := range strings.FieldsSeq(last) {
				name, value, _ := strings.Cut(field, "=")
				d.Facts[name] = value
			}
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return d, nil
		}
	}
	return d, errors.Join(errors.New(last), d.Wait())
}

// Stop ends a node's containers too.
func (d Daemon) Stop() error { return errors.Join(d.Process.Signal(syscall.SIGINT), d.Wait()) }

// Released returns a rig of the latest release's binary, in a directory below this one's.
func (r Rig) Released() (Rig, error) {
	binary, err := testenv.Released("./nmd")
	if err != nil {
		return Rig{}, err
	}
	released := Rig{filepath.Join(r.Dir, "release"), binary}
	return released, os.MkdirAll(released.Dir, 0o755)
}
