package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nmd/nmd/executors/linux"
	"github.com/nmd/nmd/executors/process"
	"github.com/nmd/nmd/internal/daemon/job"
	"github.com/nmd/nmd/internal/host/reexec"
	"github.com/nmd/nmd/internal/host/resident"
	"github.com/nmd/nmd/internal/tool/cluster"
	"github.com/nmd/nmd/internal/tool/compare"
	"github.com/nmd/nmd/internal/worker/applogs"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/jobclient"
	"github.com/nmd/nmd/internal/worker/node/executor"
	"github.com/nmd/nmd/internal/worker/node/localize"
	"github.com/nmd/nmd/internal/worker/node/secrets"
	"github.com/nmd/nmd/internal/worker/oci"
	"github.com/nmd/nmd/internal/worker/rmapi"
	"github.com/nmd/nmd/plugins"
)

// rootCommandFor spares a role, and nmd run, the making of all other commands, which takes a seventh of a start.
func rootCommandFor(args []string) *cobra.Command {
	if len(args) > 0 && args[0] == "run" {
		resident.PostponeFirstCollection()
		return completeRoot(group("nmd", "", newRunCommand()))
	}
	if len(args) == 0 || !strings.HasPrefix(args[0], "internal-") {
		return newRootCommand()
	}
	for _, role := range internalCommands() {
		if role.Name() == args[0] {
			root := &cobra.Command{Use: "nmd", SilenceErrors: true, SilenceUsage: true}
			root.AddCommand(role)
			return root
		}
	}
	return newRootCommand()
}

// internalCommands are the roles in which nmd starts itself. Those of a shim and of the subject of a limit
// check take over before main.
func internalCommands() []*cobra.Command {
	role := func(name string, arguments int, run func(*cobra.Command, []string) error) *cobra.Command {
		return &cobra.Command{
			Use: name, Hidden: true, DisableFlagParsing: true, Args: cobra.ExactArgs(arguments), RunE: run,
		}
	}
	return []*cobra.Command{
		role(executor.Subcommand, 1, func(_ *cobra.Command, args []string) error {
			builtIn := map[string]func() plugins.Executor{
				config.LinuxExecutor:   func() plugins.Executor { return notingWork{linux.New()} },
				config.ProcessExecutor: process.New, config.OCIExecutor: oci.New,
			}[args[0]]
			if builtIn == nil {
				return fmt.Errorf("there is no built-in executor %q", args[0])
			}
			reexec.Rename("nmd-" + args[0])
			runtime.MemProfileRate = 0 // Nothing can ask a plugin for a profile.
			resident.Settle()
			plugins.Serve(builtIn())
			return nil
		}),
		role(jobclient.Subcommand, 0, func(command *cobra.Command, _ []string) error {
			reexec.Rename("nmd-am")
			return job.Master(command.Context(), os.Stdout)
		}),
		role(rmapi.ServiceMasterRole, 0, func(command *cobra.Command, _ []string) error {
			reexec.Rename("nmd-service")
			return job.ServiceMaster(command.Context())
		}),
		role(localize.Subcommand, 1, func(_ *cobra.Command, args []string) error {
			reexec.Rename("nmd-fetch")
			return localize.Helper(args[0], os.Stdin, os.Stdout)
		}),
		role(secrets.Subcommand, 0, func(*cobra.Command, []string) error {
			reexec.Rename("nmd-secrets")
			return secrets.Helper(os.Stdin, os.Stdout)
		}),
		role(applogs.Subcommand, 0, func(*cobra.Command, []string) error {
			reexec.Rename("nmd-logs")
			return applogs.Helper(os.Stdin)
		}),
		role(oci.Subcommand, 2, func(_ *cobra.Command, args []string) error { return oci.Enter(args[0], args[1]) }),
		role(compare.Subcommand, 3, func(_ *cobra.Command, args []string) error {
			reexec.Rename("nmd-" + args[0])
			return compare.Load(args[0], args[1], args[2], os.Stdout)
		}),
		role(cluster.JanitorSubcommand, 1, func(_ *cobra.Command, args []string) error {
			return cluster.Janitor(args[0], os.Stdin)
		}),
	}
}

// notingWork has an executor's process give memory back after a burst of launches.
type notingWork struct{ plugins.Executor }

func (n notingWork) Prepare(ctx context.Context, c plugins.Container) (plugins.Command, error) {
	resident.NoteWork()
	return n.Executor.Prepare(ctx, c)
}

func (n notingWork) Cleanup(ctx context.Context, c plugins.Container) error {
	resident.NoteWork()
	return n.Executor.Cleanup(ctx, c)
}
