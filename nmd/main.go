// Command nmd is a YARN NodeManager with a compact ResourceManager and its clients.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nmd/nmd/internal/base/version"
	"github.com/nmd/nmd/internal/core/jobcore"
)

// exitCode ends the program with nothing more to say.
type exitCode int

func (e exitCode) Error() string { return fmt.Sprint("exit ", int(e)) }

// passesCodeOn marks commands that exit with another process's code, and so need one of their own for failure.
var passesCodeOn = map[string]string{"exit": "passed on"}

func main() {
	command, err := rootCommandFor(os.Args[1:]).ExecuteC()
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		os.Exit(int(code))
	}
	say("%v", err)
	if command.Annotations["exit"] != "" {
		os.Exit(jobcore.ExitOwnFailure)
	}
	os.Exit(1)
}

func newRootCommand() *cobra.Command {
	root := group("nmd", "Run containers under cgroup limits, as a YARN cluster")
	section(root, "Applications", append(appCommands(), newRunCommand(), newPSCommand(), newAppCommand())...)
	section(root, "Services", newServiceCommand())
	section(root, "Containers", newExecCommand(), newSignalCommand())
	section(root, "The cluster",
		newNodesCommand("nodes"), newQueuesCommand(), newPartitionCommand(),
		newTopCommand(), newTokenCommand(), newFleetCommand(),
		group("cpu", "Understand, compare and change CPU limits",
			newExplainCommand(), newSetCommand(), newCompareCommand(), newAdviseCommand()))
	section(root, "Daemons", newDevCommand(), newNodeCommand(), newRMCommand())
	section(root, "This host", newExecutorCommand(), newConfigCommand(), newDoctorCommand(), newMigrateCommand(),
		newVersionCommand())
	root.AddCommand(append(internalCommands(), newGuardCommand())...)
	return completeRoot(root)
}

func completeRoot(root *cobra.Command) *cobra.Command {
	root.Version = version.String()
	root.SetVersionTemplate("nmd {{.Version}}\n")
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(command *cobra.Command, args []string) error {
		if command.Name() == cobra.ShellCompRequestCmd {
			addCompletions(root)
		}
		return checkCommandLine(command, os.Args[1:], args)
	}
	addHelp(root)
	return root
}

// group returns a command that only holds others.
func group(name, summary string, children ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: name, Short: summary, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return command.Help()
			}
			if near := command.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
			}
			return fmt.Errorf(`unknown command %q; see "%s --help"`, args[0], command.CommandPath())
		},
	}
	command.AddCommand(children...)
	return command
}

func noArguments(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no arguments, and was given %q", command.CommandPath(), args[0])
	}
	return nil
}
