package nodecore

import "slices"

// State is how far a container has come.
type State int

// The states, in the order in which a container passes through them. It may skip some. Only a relaunch goes back, from
// Exited to Resetting.
const (
	Admitted    State = iota // Its token is spent, and its record is being written.
	Resetting                // A run has ended, and the decision for another is being recorded.
	Pausing                  // It has no cgroup, and waits for the time of its next run.
	Recorded                 // A restart can no longer lose it, so its master and the RM may hear of it.
	Localized                // It has its directories and files.
	Prepared                 // It has its cgroup and limits.
	Launched                 // It has a shim. This run will never be launched again.
	Running                  // The shim has started the command, or has failed to.
	Stopping                 // The reason for stopping it is being recorded.
	Terminating              // It has had SIGTERM, and is in its grace.
	Killing                  // It is being sent SIGKILL.
	Exited                   // Its shim has finished with it, or has died.
	Reaped                   // It has no processes, and its outcome is known.
	Cleaned                  // Only its logs and its record are left, unless a clean-up is owed.
	Complete                 // Its outcome is on record, so its master and the RM may hear of it.
	Reported                 // The RM has read its outcome.
)

func (s State) String() string {
	return [...]string{
		"Admitted", "Resetting", "Pausing", "Recorded", "Localized", "Prepared", "Launched", "Running", "Stopping",
		"Terminating", "Killing", "Exited", "Reaped", "Cleaned", "Complete", "Reported",
	}[s]
}

// A transition starts a task, or none, and the next waits for what that reports.
type transition struct {
	from []State
	on   Trigger
	to   State
	task Task
}

func in(states ...State) []State { return states }

// transitions is a container's whole life. A trigger that has no row for a state does nothing there.
//
// A stop takes effect as soon as it can. Before the launch it interrupts the task that is under way, and waits for it,
// so that no clean-up runs ahead of what it must undo.
var transitions = []transition{
	{in(Admitted), RecordWritten, Recorded, Localize},
	{in(Recorded), FilesLocalized, Localized, Prepare},
	{in(Localized), ExecutorsPrepared, Prepared, Launch},
	{in(Prepared), ShimStarted, Launched, Watch},
	{in(Launched), CommandStarted, Running, noTask},
	{in(Admitted, Resetting, Pausing, Recorded, Localized, Prepared), launchAbandoned, Reaped, CleanUp},

	{in(Running), stopWanted, Stopping, RecordStop},
	{in(Launched), startOverdue, Stopping, RecordStop},
	{in(Stopping), StopRecorded, Terminating, Terminate},
	{in(Stopping, Terminating), graceOver, Killing, Kill},

	{in(Running), runEndWanted, Terminating, Terminate},
	{in(Running, Terminating), runKillWanted, Killing, Kill},
	{in(Exited), relaunchWanted, Resetting, Reset},
	{in(Resetting), RunReset, Pausing, noTask},
	{in(Pausing), pauseOver, Recorded, Localize},

	{in(Launched, Running, Stopping, Terminating, Killing), ShimExited, Exited, Reap},
	{in(Exited), processesReaped, Reaped, CleanUp},
	{in(Reaped), cleanUpTried, Cleaned, RecordOutcome},
	{in(Cleaned), OutcomeRecorded, Complete, noTask},
	{in(Complete), outcomeDelivered, Reported, noTask},
}

func findTransition(from State, on Trigger) (_ transition, found bool) {
	for _, t := range transitions {
		if t.on == on && slices.Contains(t.from, from) {
			return t, true
		}
	}
	return transition{}, false
}

// Trigger is something that can move a container on.
type Trigger int

// Workers report the exported triggers with Progressed. The others follow from other events.
const (
	RecordWritten Trigger = iota + 1
	FilesLocalized
	ExecutorsPrepared
	ShimStarted
	CommandStarted
	StopRecorded
	ShimExited
	RunReset
	OutcomeRecorded

	launchAbandoned
	stopWanted
	startOverdue
	graceOver
	runEndWanted
	runKillWanted
	relaunchWanted
	pauseOver
	processesReaped
	cleanUpTried
	outcomeDelivered
)

// Task is work for one container. The first four, and Reset, may be answered with LaunchFailed.
type Task int

// The tasks, and the events that answer them. One that replaces the record also sends Saved, before its own answer.
const (
	noTask Task = iota
	// WriteRecord writes the records of the container and its application, and its launch context: RecordWritten.
	WriteRecord
	// Localize makes its directories afresh and fetches its files: FilesLocalized. For a later run it keeps the
	// directories, deletes the shim's files, and only then clears Runs.Due in the record. For a first run it may also
	// do Prepare's work, and Launch's up to the order.
	Localize
	// Prepare has the executors make its cgroup and set its limits: ExecutorsPrepared.
	Prepare
	// Launch writes the shim's spec, then makes its lifeline, and then gives a shim the order: ShimStarted.
	Launch
	// Watch returns at once. Later it sends CommandStarted, and then ShimExited, also for a shim that has long gone.
	Watch
	// RecordStop adds Run.Outcome to the record as the reason for the stop: StopRecorded. If the command has ended
	// already it does nothing and sends nothing, so that the command keeps its own exit status.
	RecordStop
	// Terminate sends SIGTERM.
	Terminate
	// Kill sends SIGKILL until the shim has finished with it.
	Kill
	// Signal sends Run.Signal.
	Signal
	// Reap kills what has outlived the shim, and reads how the command ended: ProcessesReaped.
	Reap
	// Reset adds Run.Runs to the record, and then undoes Prepare: RunReset. It fails if either does.
	Reset
	// Fetch returns at once, and gets the files of Run.Runs.Next into the cache. Later it sends Fetched, or else makes
	// the change Withdraw.
	Fetch
	// CleanUp undoes Localize and Prepare, or any part of them: CleanUpTried. If it fails, it records that it is owed.
	// For a container that may be relaunched, it first records Run.Outcome as RecordStop does.
	CleanUp
	// RecordOutcome deletes the launch context and the spec, and adds Run.Outcome to the record: OutcomeRecorded.
	RecordOutcome
	// SaveRecord writes the latest record again, after a write has failed.
	SaveRecord
	// CloseRecord marks the record as one that no later run recovers. It is the container's last task.
	CloseRecord
)

func (t Task) String() string {
	return [...]string{
		"none", "WriteRecord", "Localize", "Prepare", "Launch", "Watch", "RecordStop", "Terminate", "Kill", "Signal",
		"Reap", "Reset", "Fetch", "CleanUp", "RecordOutcome", "SaveRecord", "CloseRecord",
	}[t]
}
