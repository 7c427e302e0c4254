package rmcore

import (
	"maps"
	"slices"
	"time"

	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/core/jobcore"
)

// An application's states:
//
//	ACCEPTED → RUNNING    its master registers
//	RUNNING  → ACCEPTED   its attempt fails or is evicted, and it gets another
//	RUNNING  → FINISHED   its master unregisters
//	either   → FAILED     its last attempt fails
//	either   → KILLED     it is killed, or its lifetime ends
//
// One that has ended is retired when its last container has gone. Only then are its nodes told.
type app struct {
	AppRecord
	// name is what the scheduler calls it.
	name       string
	submission Submission

	attempts   []*attempt
	containers map[model.ContainerID]*container
	// nodes have had one of its containers, and are told when it is retired. From then on this is nil.
	nodes   map[*node]bool
	pending updates
	held    []*heldCall
	// warned are the containers that are about to be preempted.
	warned map[model.ContainerID]*container
	// released has the containers that were released before their nodes had told a restarted RM of them.
	released  map[model.ContainerID]bool
	notes     map[int32][]byte
	noteBytes int
	// largestNode and queueBound are the most that a node and its queue have been able to hold.
	largestNode, queueBound model.Resources

	ended            [endedKinds]endedList
	hasUnsavedOthers bool
	// tries has what a job's notes say of its containers that have not ended.
	tries map[model.ContainerID]jobcore.TaskNote
	// recalled has the containers of earlier runs that are counted as ended, since their nodes may report them again.
	recalled map[model.ContainerID]bool
	// service counts only if it is one.
	service serviceState

	revision int64
	// These are set while it is in the lists of the present step's output.
	isUnsaved, isChanged bool
}

func (a *app) Compare(other *app) int { return a.ID.Compare(other.ID) }

func (a *app) current() *attempt { return a.attempts[len(a.attempts)-1] }

func (a *app) isRetired() bool { return a.nodes == nil }

func (a *app) sortedNodes() []*node { return slices.SortedFunc(maps.Keys(a.nodes), (*node).Compare) }

func (a *app) masterSize() model.Resources {
	return model.Size(a.MasterMemoryMiB, a.MasterVCores).With(a.MasterOptional)
}

// owns reports whether the present master answers for a container.
func (a *app) owns(id model.ContainerID) bool {
	return id.Attempt == a.current().id || id.Attempt.App == a.ID && a.submission.KeepContainers
}

func (a *app) stored() StoredApp {
	record := StoredApp{AppRecord: a.AppRecord}
	for _, at := range a.attempts {
		stored := StoredAttempt{AttemptRecord: at.AttemptRecord}
		if master := at.master; master != nil {
			stored.Master = &StoredMaster{
				Number: master.id.Number, Host: master.node.Host, Port: master.node.Port,
				HTTPAddress: master.node.HTTPAddress, Created: master.created, Finished: master.finished,
				ExitStatus: master.outcome.ExitStatus,
			}
		}
		record.Attempts = append(record.Attempts, stored)
	}
	return record
}

// appTable is the applications that the RM knows.
type appTable struct {
	byID   map[model.AppID]*app
	byName map[string]*app
	// live has those that are not retired, in the order of ids. history has the others, oldest first.
	live, history []*app
	// services are the live ones that are services.
	services []*app
	// summaries go with history. An element never changes, so readers need no copy.
	summaries []*Summary
	room      [endedKinds]endedRoom
	// lastNumber is that of the last id that this run has issued.
	lastNumber int32
	// heldBytes is what each user's launch contexts and notes take.
	heldBytes map[string]int
}

func newAppTable() appTable {
	return appTable{byID: map[model.AppID]*app{}, byName: map[string]*app{}, heldBytes: map[string]int{}}
}

func (t *appTable) indexOf(id model.AppID) int {
	i, _ := slices.BinarySearchFunc(t.live, id, func(a *app, id model.AppID) int { return a.ID.Compare(id) })
	return i
}

func (t *appTable) add(submission Submission, record AppRecord, epoch int64) *app {
	a := &app{
		AppRecord: record, name: record.ID.String(), submission: submission, revision: epoch << 32,
		containers: map[model.ContainerID]*container{}, warned: map[model.ContainerID]*container{},
		nodes: map[*node]bool{}, released: map[model.ContainerID]bool{}, notes: map[int32][]byte{},
	}
	t.byID[a.ID], t.byName[a.name] = a, a
	if !a.HasEnded() {
		a.Tasks = TaskCounts{Total: submission.Tasks}
		a.tries, a.recalled = map[model.ContainerID]jobcore.TaskNote{}, map[model.ContainerID]bool{}
		t.live = slices.Insert(t.live, t.indexOf(a.ID), a)
	}
	if !a.HasEnded() && a.Service != nil {
		t.services = append(t.services, a)
	}
	t.addHeld(a.User, len(submission.Launch)+launchBytesOf(a.Service))
	return a
}

func (t *appTable) unretired() int { return len(t.live) }

// unended returns a list of its own, because ending one application can remove others from the table.
func (t *appTable) unended() (apps []*app) {
	for _, a := range t.live {
		if !a.HasEnded() {
			apps = append(apps, a)
		}
	}
	return apps
}

func (t *appTable) find(id model.AppID) (*app, error) {
	if a := t.byID[id]; a != nil {
		return a, nil
	}
	return nil, AppNotFound.errorf("the RM does not know %s", id)
}

func (c *Core) killApp(a *app, reason string) {
	at := a.current()
	at.end(c.now, model.AttemptKilled, reason)
	if at.master != nil {
		c.stopContainer(at.master, model.ExitKilledByRM, reason)
	}
	c.endApp(a, model.AppKilled, model.FinalKilled, reason)
}

func (c *Core) killAll(reason string) {
	for _, a := range c.apps.unended() {
		if a.Service == nil {
			c.killApp(a, reason)
		}
	}
}

// endApp settles the outcome. The application's containers stay booked until their nodes report them gone.
func (c *Core) endApp(a *app, state model.AppState, status model.FinalStatus, diagnostics string) {
	if status == model.FinalFailed && a.User == "root" && a.submission.HasFiles {
		// Spark's master looks into its private staging directory, and all it says is "does not exist".
		diagnostics = c.settings.RootHint + diagnostics
	}
	a.State, a.FinalStatus, a.Diagnostics, a.Finished = state, status, diagnostics, c.now
	a.settleTasks()
	c.saveOthers(a)
	c.stopTasks(a, "its application ended")
	c.scheduler.RemoveApp(a.name)
	c.apps.addHeld(a.User, -len(a.submission.Launch)-a.noteBytes-launchBytesOf(a.Service))
	a.settleService()
	// These are large, and hold secrets.
	a.submission.Launch, a.submission.NamedPaths, a.notes, a.released = nil, "", nil, nil
	c.out.save.EndedApps = append(c.out.save.EndedApps, a.ID)
	c.out.save.Submissions = append(c.out.save.Submissions, a.submission)
	c.out.saveApp(a)
	switch {
	case status == model.FinalSucceeded:
		c.counts.Succeeded++
	case state == model.AppKilled:
		c.counts.Killed++
	default:
		c.counts.Failed++
	}
	c.out.log("application ended", "app", a.name, "state", state.String(), "status", "FINAL_"+status.String())
	c.out.touch(a)
	c.retireIfDone(a)
}

// stopTasks also drops the updates about them, which no master will come for.
func (c *Core) stopTasks(a *app, reason string) {
	for _, task := range sortedWhere(a.containers, (*container).isTask) {
		c.stopContainer(task, model.ExitAppEnded, reason)
	}
	for _, task := range slices.Concat(a.pending.unacknowledged, a.pending.completed) {
		task.forget()
	}
	a.pending = updates{}
}

// retireIfDone lets nodes delete an application's files, once it has ended and holds nothing.
func (c *Core) retireIfDone(a *app) {
	if !a.HasEnded() || len(a.containers) > 0 || a.isRetired() {
		return
	}
	for _, n := range a.sortedNodes() {
		delete(n.apps, a.ID)
		if n.isActive() {
			n.endedApps = append(n.endedApps, a.ID)
			c.requestHeartbeat(n)
		}
	}
	i := c.apps.indexOf(a.ID)
	c.apps.live = slices.Delete(c.apps.live, i, i+1)
	c.apps.services = slices.DeleteFunc(c.apps.services, func(other *app) bool { return other == a })
	c.saveOthers(a)
	c.addToHistory(a)
	c.out.saveApp(a) // Its last containers have added to its usage.
	c.trimHistory()
}

func (c *Core) addToHistory(a *app) {
	t := &c.apps
	a.nodes, a.tries, a.recalled = nil, nil, nil
	t.history, t.summaries = append(t.history, a), append(t.summaries, c.Summary(c.now, a.ID))
	for kind, list := range a.ended {
		if len(list.containers) > 0 {
			t.room[kind].holders = append(t.room[kind].holders, a)
		}
	}
}

func (c *Core) trimHistory() {
	for t := &c.apps; len(t.history) > c.settings.MaxFinishedApps; {
		a := t.history[0]
		t.history[0], t.history, t.summaries = nil, t.history[1:], t.summaries[1:]
		delete(t.byID, a.ID)
		delete(t.byName, a.name)
		c.forgetEnded(a, failures)
		c.forgetEnded(a, others)
		c.out.save.RemovedApps = append(c.out.save.RemovedApps, a.ID)
	}
}

// expireApps gives up on silent masters, and ends lifetimes. A master that has unregistered can be silent too.
func (c *Core) expireApps() {
	var silent []*attempt
	for _, a := range c.apps.live {
		if at := a.current(); at.shouldCall() && c.awake.Sub(at.lastHeard) > c.masterExpiry(a) {
			silent = append(silent, at)
		}
	}
	for _, at := range silent {
		c.abandonMaster(at, "its ApplicationMaster was silent for "+c.masterExpiry(at.app).String())
	}
	for _, a := range c.apps.unended() {
		if a.Service == nil && !a.Deadline.IsZero() && c.now.After(a.Deadline) {
			c.killApp(a, "its lifetime ended at "+a.Deadline.Format(time.RFC3339))
		}
	}
}
