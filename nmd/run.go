package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/core/jobcore"
	"github.com/nmd/nmd/internal/host/users"
	"github.com/nmd/nmd/internal/tool/cluster"
	"github.com/nmd/nmd/internal/worker/client"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/jobclient"
	"github.com/nmd/nmd/internal/worker/launchenv"
)

type runCommand struct {
	config         *configFlags
	job            *jobFlags
	asJSON, detach *bool
	from           *string
	// isPrivate is set once a cluster has been started for the job.
	isPrivate bool
}

func newRunCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARGUMENT...]",
		Short: "Run a command in containers",
		Long: `Run a command in containers, copy their output, and print what they used.

With no ResourceManager named, a private cluster is started and removed afterwards.
The exit code is that of the first container to fail: 137 if it ran out of memory,
143 if the application was killed, and 125 for a failure of nmd's own, such as missing output.`,
		Annotations:           passesCodeOn,
		DisableFlagsInUseLine: true,
	}
	command.Flags().SetInterspersed(false)
	command.Flags().SortFlags = false
	r := &runCommand{job: addJobFlags(command)}
	r.from = command.Flags().StringP("from", "f", "",
		"take the command and these flags from a service's YAML `file`; what is given here wins")
	r.detach = command.Flags().BoolP("detach", "d", false, "print the application's id and return at once")
	r.asJSON, r.config = addJSONFlag(command), addClientFlags(command)
	command.RunE = func(_ *cobra.Command, args []string) error { return r.run(args) }
	return command
}

func (r *runCommand) run(args []string) (err error) {
	job, err := r.readJob(args)
	if err == nil {
		err = checkInput(job, *r.detach)
	}
	if err != nil {
		return err
	}
	c, login, err := r.config.loadForClient()
	if err != nil {
		return err
	}
	ctx, directory := untilSignalled(), &users.Directory{}
	hurry := interruptedAgain(ctx)
	connection := client.Configured(c, login, directory)
	defer func() {
		if signal, ok := errors.AsType[signalled](err); ok {
			err = signal.code()
		}
	}()

	switch {
	case c.NamesRM():
		for _, key := range c.DaemonKeysFromFlags() {
			warn(fmt.Sprintf("-D %s has no effect on a cluster that is already running", key))
		}
	case *r.detach:
		return errors.New(`--detach needs a cluster that outlives the command; ` +
			`start one with "nmd dev", and name it with --rm localhost or with NMD_RM=localhost`)
	default:
		for _, warning := range c.Warnings {
			warn(warning.Error())
		}
		log := slog.New(warningHandler{})
		load := func(definitions ...string) *config.Config {
			// Its only user is its operator.
			if !config.AllowedExecutors.IsSet(c) {
				definitions = append(definitions, config.AllowedExecutors.To(config.AnyExecutor))
			}
			if !config.AllowedVolumes.IsSet(c) {
				definitions = append(definitions, config.AllowedVolumes.To("/"))
			}
			if hasGPUs(job.Optional) && !config.ResourcePlugins.IsSet(c) {
				definitions = append(definitions, config.ResourcePlugins.To(model.GPUName),
					config.PluginsFailFast.To("true"))
			}
			return r.config.load(definitions...)
		}
		private, err := cluster.StartPrivate(ctx, c, load, directory, log)
		if err != nil {
			return err
		}
		defer stopPrivate(private, hurry)
		r.isPrivate = true
		connection = client.New(private.ClientAddress(), client.Login{}, directory)
	}
	defer connection.Close()
	return r.submit(ctx, connection, job, hurry)
}

// readJob leaves out a file's check and update, which only a service has.
func (r *runCommand) readJob(args []string) (jobclient.Job, error) {
	if !r.job.set.Changed("from") {
		return r.job.job(args)
	}
	file, err := readJobFile(*r.from, r.job)
	if err != nil {
		return jobclient.Job{}, err
	}
	if file.count != nil && !r.job.set.Changed("tasks") {
		r.job.given.Tasks = *file.count
	}
	job, err := file.job(args)
	job.Env = append(job.Env, launchenv.InstanceVariable+"="+launchenv.InstanceMark)
	return job, err
}

// stopPrivate leaves the cluster to its janitor if the user is in a hurry. That kills the tasks at once.
func stopPrivate(private *cluster.Private, hurry <-chan struct{}) {
	select {
	case <-hurry:
	default:
		if err := private.Stop(); err != nil {
			warn("the private cluster was not fully removed: " + err.Error())
		}
	}
}

func (r *runCommand) submit(
	ctx context.Context, connection *client.Client, job jobclient.Job, hurry <-chan struct{},
) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !job.Input && mayHaveInput(os.Stdin) {
		warn("standard input is not read; -i forwards it to the command, and </dev/null silences this")
	}
	app, err := job.Submit(ctx, connection)
	if err != nil {
		return err
	}
	if job.Input && !r.isPrivate {
		dismiss := guardInput(app, r.config)
		defer dismiss()
	}
	if asked := job.Priority.GetPriority(); asked > 0 {
		if report, err := connection.Report(ctx, app); err == nil && report.GetPriority().GetPriority() < asked {
			warn(fmt.Sprintf("--priority %d was lowered to %d, the RM's %s",
				asked, report.GetPriority().GetPriority(), config.MaxPriority.Name))
		}
	}
	if *r.detach && *r.asJSON {
		return printJSON(os.Stdout, map[string]string{"id": app.String()})
	}
	if *r.detach {
		_, err := fmt.Println(app)
		return err
	}

	screen := newConsole(os.Stdout, os.Stderr)
	foreground := jobclient.Foreground{
		Output: screen.output(connection), Cluster: connection, App: app, Tasks: job.Tasks, Hurry: hurry,
	}
	if job.Input {
		foreground.Input = os.Stdin
	}
	result, err := foreground.Wait(ctx)
	screen.close()
	if errors.Is(err, syscall.EPIPE) && !errors.Is(err, jobclient.ErrStillRunning) {
		return signalled(syscall.SIGPIPE) // The reader has had enough, as with "| head".
	}
	screen.endLine()
	signal, interrupted := errors.AsType[signalled](err)
	if err != nil && (!interrupted || errors.Is(err, jobclient.ErrStillRunning)) {
		return errors.New(err.Error()) // Without the wrapped signal, the error is printed.
	}
	if node, strayed := launchenv.StrayedTo(result.Report.GetDiagnostics()); strayed && result.Tasks[0].Number == 0 {
		return fmt.Errorf("the RM placed the ApplicationMaster of %s on %s, which is Hadoop's NodeManager; "+
			"nmd run needs nmd nodes, so use a queue that has only those", app, oneLine(node))
	}
	code := exitCode(jobclient.ExitCode(result.Report))
	if code == 0 && result.Missing != nil {
		code = jobcore.ExitOwnFailure
	}
	if interrupted {
		code = signal.code()
	}
	if err := printSummary(result, code, *r.asJSON); err != nil {
		return err
	}
	return code
}
