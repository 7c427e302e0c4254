package node

import (
	"fmt"
	"os"
	"syscall"

	"github.com/nmd/nmd/internal/base/bytesize"
	"github.com/nmd/nmd/internal/host/logfile"
	"github.com/nmd/nmd/internal/host/shim"
	"github.com/nmd/nmd/internal/host/shim/shimclient"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/launchenv"
)

// shimFiles are what a shim writes for one run of a command: its two logs and its results.
type shimFiles struct {
	shim.Files
	// These say how to go on with the logs.
	written  [2]int64
	rotation shim.Rotation
}

// openShimFiles does nothing if they are open. They must be closed, even after a failure.
func (l *launcher) openShimFiles(c *container) error {
	r := c.request
	if r.shimFiles != nil {
		return nil
	}
	r.shimFiles = &shimFiles{Files: shim.Files{Start: -1, Exit: -1, Lifeline: -1, Stdout: -1, Stderr: -1}}
	if err := r.shimFiles.openLogs(c); err != nil {
		return err
	}
	return r.shimFiles.Reserve(l.store.ContainerDir(c.app.record.ID, c.id), r.plan.Command.Env)
}

// closeShimFiles may be repeated, and takes a nil request.
func (r *launchRequest) closeShimFiles() {
	if r == nil || r.shimFiles == nil {
		return
	}
	f := r.shimFiles
	r.shimFiles = nil
	shimclient.CloseAll(f.Start, f.Exit, f.Lifeline, f.Stdout, f.Stderr)
}

func (f *shimFiles) openLogs(c *container) error {
	runAs, open := c.app.record.RunAs, logfile.Create
	if c.request.isRelaunch {
		open = logfile.Continue
	}
	rotation := c.logRotation()
	isRotated := rotation.Files > 0
	if isRotated {
		f.rotation = shim.Rotation{Dir: c.logDir, FileBytes: rotation.FileBytes, Files: rotation.Files}
	}
	if isRotated && os.Getuid() == 0 {
		f.rotation.Owner = &syscall.Credential{Uid: runAs.UID, Gid: runAs.GID, Groups: runAs.Groups}
	}
	fds := [...]*int{&f.Stdout, &f.Stderr}
	return runAs.Do(func() error {
		for i, name := range [...]string{c.request.plan.Stdout, c.request.plan.Stderr} {
			log, err := open(c.logDir, name, isRotated)
			if err != nil {
				return err
			}
			*fds[i], f.written[i], f.rotation.Starts[i] = log.FD, log.Written, log.Starts
		}
		return nil
	})
}

// logRotation makes the files smaller where the two logs could take more than half of the node's cap.
func (c *container) logRotation() (rotation launchenv.LogRotation) {
	if c.request.direct != nil {
		rotation = c.request.direct.Extras.Logs
	}
	limit := c.snapshot().MaxLogBytes
	if limit == 0 || rotation.Files == 0 {
		return rotation
	}
	if most := max(limit/int64(4*rotation.Files), 1); rotation.FileBytes > most {
		rotation.FileBytes = most
		c.addWarning(fmt.Sprintf("its logs rotate at %s, by %s", bytesize.FormatSize(most), config.LogDirBytes.Name))
	}
	return rotation
}
