package executor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"

	"github.com/nmd/nmd/internal/base/awake"
	"github.com/nmd/nmd/internal/host/executorwire"
	"github.com/nmd/nmd/internal/host/executorwire/executorpb"
	"github.com/nmd/nmd/internal/host/reexec"
)

// Subcommand makes nmd serve the built-in executor whose name follows it.
const Subcommand = "internal-plugin"

const (
	// maxSocketDirBytes leaves room, in the 107 bytes of a socket's address, for go-plugin's file name.
	maxSocketDirBytes = 107 - len("/plugin4294967295")
	// reapPatience is for a plugin whose output is held open by a process that left its group.
	reapPatience = 2 * time.Second
)

// passedOn are the node's variables that an executor needs to download anything.
var passedOn = []string{
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR",
}

type process struct {
	rpc       executorpb.ExecutorClient
	client    *plugin.Client
	killGroup context.CancelFunc
	// killed is closed once nmd has ended it, or has begun to.
	killed    <-chan struct{}
	socketDir *os.File
	output    *output
}

// startProcess returns a process that is killed when ctx ends, and must then be stopped.
func startProcess(ctx context.Context, name string, program Program, socketDir string, log *slog.Logger,
) (*process, error) {
	if err := os.MkdirAll(socketDir, 0o700); err != nil {
		return nil, err
	}
	removeSockets(socketDir)
	dir, err := os.Open(socketDir)
	if err != nil {
		return nil, err
	}
	if len(socketDir) > maxSocketDirBytes {
		socketDir = fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), dir.Fd())
	}
	p := &process{socketDir: dir, output: &output{log: log.With("executor", name)}, killed: ctx.Done()}
	ctx, p.killGroup = context.WithCancel(ctx)
	command := program.command(ctx, name)
	command.Env = append(command.Env, plugin.EnvUnixSocketDir+"="+socketDir)
	config := &plugin.ClientConfig{
		HandshakeConfig:  executorwire.Handshake,
		Plugins:          executorwire.Plugins(nil),
		Cmd:              command,
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		SkipHostEnv:      true,
		StartTimeout:     2 * program.Timeout,
		Logger:           hclog.NewNullLogger(),
		Stderr:           p.output,
		SyncStdout:       p.output,
		SyncStderr:       p.output,
		GRPCDialOptions:  executorwire.DialOptions(),
	}
	if program.Path == "" {
		checkByPID(config)
	} else if err := checkByCertificate(config); err != nil {
		p.killGroup()
		return nil, errors.Join(err, dir.Close())
	}
	p.client = plugin.NewClient(config)
	// go-plugin's own timeout counts the node's pauses, and leaves out the connection that follows the handshake.
	stopTimer := awake.AfterFunc(program.Timeout, p.killGroup)
	err = p.connect()
	hung := !stopTimer()
	if hung {
		err = fmt.Errorf("it hangs: it had not answered %s after it was started", program.Timeout)
	}
	if err == nil {
		return p, nil
	}
	p.stop()
	err = fmt.Errorf("%w%s", inOwnWords(err), p.output.lastWords())
	if command.Process != nil && !hung {
		err = falseStart{err}
	}
	return nil, err
}

// falseStart is the failure of a program that did run, and so may only have been killed.
type falseStart struct{ error }

func (p Program) command(ctx context.Context, name string) *exec.Cmd {
	command := reexec.Command(ctx, Subcommand, name)
	if p.Path != "" {
		command.Path, command.Args = p.Path, []string{"nmd-" + name}
	}
	if p.UsesOneCPU {
		command.Env = append(command.Env, "GOMAXPROCS=1")
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	// It is not asked first: a plugin has no state to save, and may be hung.
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.Env = append(command.Env, "PATH="+reexec.DefaultPath, executorwire.DirVariable+"="+p.Dir)
	for key, value := range p.Settings {
		command.Env = append(command.Env, executorwire.SettingVariable(key)+"="+value)
	}
	for _, name := range passedOn {
		if value, set := os.LookupEnv(name); set {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	return command
}

func (p *process) connect() error {
	protocol, err := p.client.Client()
	if err != nil {
		return err
	}
	dispensed, err := protocol.Dispense(executorwire.PluginName)
	p.rpc, _ = dispensed.(executorpb.ExecutorClient)
	return err
}

// inOwnWords replaces those of go-plugin's errors that would mean little to an operator.
func inOwnWords(err error) error {
	first, _, _ := strings.Cut(err.Error(), "\n")
	line, isStray := strings.CutPrefix(first, "Unrecognized remote plugin message: ")
	var theirs int
	switch _, scanErr := fmt.Sscanf(first, "incompatible API version with plugin. Plugin version: %d", &theirs); {
	case scanErr == nil:
		return fmt.Errorf("it speaks version %d of the executor protocol, and this nmd speaks version %d", theirs,
			executorwire.Handshake.ProtocolVersion)
	case isStray && line == "", strings.HasPrefix(first, "plugin exited"):
		return errors.New("it ended, or printed a blank line, before its handshake")
	case isStray:
		return fmt.Errorf("it printed %.200q where its handshake should be", line)
	default:
		return fmt.Errorf("%.300s", first)
	}
}

// died reports an end that was not nmd's doing.
func (p *process) died() bool { return p.client.Exited() && !isClosed(p.killed) }

func (p *process) stop() {
	p.killGroup()
	reaped := make(chan struct{})
	go func() {
		defer close(reaped)
		p.client.Kill()
	}()
	select {
	case <-reaped:
	case <-time.After(reapPatience):
	}
	_ = p.socketDir.Close()
	removeSockets(p.socketDir.Name())
}

// removeSockets keeps the directory, which could not be made again on a full disk.
func removeSockets(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
	}
}
