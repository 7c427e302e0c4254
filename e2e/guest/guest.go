// Package guest runs a job as root in an emulated machine with systemd, where cgroup layouts other
// than the host's can be tested. Quotas and weights hold there as on real hardware; times do not.
package guest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

//go:embed build-image.sh job-runner.sh job-runner.service
var recipe embed.FS

// ProgramsVariable is set for tests that run in the guest. It names the directory with their programs and packages.
const ProgramsVariable = "NMD_TEST_GUEST_PROGRAMS"

// The guest gets a .deb of each version.
const (
	OlderVersion = "1.0.0"
	NewerVersion = "1.0.1"
)

// Layout is how the guest's cgroups are mounted. Its value is the kernel's command line for that.
type Layout string

// The layouts. V1 mounts cpu and cpuacct together.
const (
	V2     Layout = "systemd.unified_cgroup_hierarchy=1"
	V1     Layout = "systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1"
	Hybrid Layout = "systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=0"
)

// SlowDisk is empty, and does so few operations a second that two readers contend for it.
const SlowDisk = "/dev/vde"

// ImageName changes with the recipe, so that a cached image is never stale.
func ImageName() string {
	hash := sha256.New()
	entries, _ := recipe.ReadDir(".")
	for _, entry := range entries {
		data, _ := recipe.ReadFile(entry.Name())
		hash.Write(data)
	}
	return fmt.Sprintf("guest-%x", hash.Sum(nil)[:6])
}

// Build makes the image in a directory that does not exist yet. It needs root, mmdebstrap and mke2fs.
func Build(ctx context.Context, imageDir string) error {
	dir, err := os.MkdirTemp("", "guest-recipe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, recipe); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "bash", filepath.Join(dir, "build-image.sh"), imageDir)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the guest image: %w\n%s", err, out)
	}
	return nil
}

// Run boots the image, copies jobDir to /job and runs its job.sh there. It fails unless that exits 0.
// The guest has no network, and an empty disk at /dev/vdd. The image is not changed.
func Run(ctx context.Context, imageDir string, layout Layout, jobDir string, output io.Writer) error {
	dir, err := os.MkdirTemp("", "guest-run-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	job, result := filepath.Join(dir, "job"), filepath.Join(dir, "result")
	scratch, console := filepath.Join(dir, "scratch"), filepath.Join(dir, "console")
	pack := exec.CommandContext(ctx, "tar", "--owner=0", "--group=0", "--mode=a+rX", "-C", jobDir, "-cf", job, ".")
	if out, err := pack.CombinedOutput(); err != nil {
		return fmt.Errorf("pack the job: %w\n%s", err, out)
	}
	slow := filepath.Join(dir, "slow")
	if err := errors.Join(emptyDisk(result, 4<<10), emptyDisk(scratch, 512<<20), emptyDisk(slow, 64<<20)); err != nil {
		return err
	}

	// A kernel that is stuck for two minutes, or that gets the watchdog's interrupt, prints where, and ends the run.
	const endOnLockup = "sysctl.kernel.softlockup_panic=1 watchdog_thresh=60 unknown_nmi_panic"
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	monitor := filepath.Join(dir, "monitor")
	watched := newWatchdog(output, monitor, kill)
	defer watched.timer.Stop()
	disk := func(path, options string) string { return "format=raw,if=virtio,file=" + path + "," + options }
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64",
		"-accel", "tcg,thread=multi", "-cpu", "qemu64", "-smp", "2", "-m", "2048",
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none",
		"-kernel", filepath.Join(imageDir, "vmlinuz"), "-initrd", filepath.Join(imageDir, "initrd.img"),
		"-append",
		"root=/dev/vda rw console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable "+endOnLockup+" "+string(layout),
		"-drive", disk(filepath.Join(imageDir, "rootfs.img"), "snapshot=on"),
		"-drive", disk(job, "readonly=on"),
		"-drive", disk(result, "cache=unsafe"),
		"-drive", disk(scratch, "cache=unsafe"),
		"-drive", disk(slow, "cache=unsafe,throttling.iops-total=200"),
		"-serial", "file:"+console, "-monitor", "unix:"+monitor+",server,nowait",
		// A stdio backend hangs when standard input is at its end.
		"-device", "virtio-serial-pci", "-chardev", "file,id=job,path=/dev/stdout,append=on",
		"-device", "virtserialport,chardev=job,name=job")
	qemu.Stdout, qemu.Stderr = watched, watched
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	runErr := qemu.Run()

	written, err := os.ReadFile(result)
	switch verdict := string(bytes.Trim(written, "\x00\n")); {
	case verdict == "exit 0":
		return nil
	case verdict != "":
		return fmt.Errorf("the job ended with %s", verdict)
	}
	log, _ := os.ReadFile(console)
	return errors.Join(fmt.Errorf("the guest gave no result; its console:\n%s", log), runErr, err)
}

func emptyDisk(path string, size int64) error {
	const mode fs.FileMode = 0o600
	return errors.Join(os.WriteFile(path, nil, mode), os.Truncate(path, size))
}
