package rmcore

import (
	"fmt"
	"strings"
	"time"

	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/core/scheduler"
)

type container struct {
	id       model.ContainerID
	app      *app
	node     *node
	key      scheduler.Key
	tags     model.Tags
	isMaster bool
	// grant is the room that is booked, which is more than size until the node has confirmed a
	// decrease. A master that is known only from the store has none.
	grant *scheduler.Grant
	// size and version are those of its newest token.
	size, growingTo model.Resources
	version         int32
	// issued is when that token was made, and orphaned when the master that was granted it ended. Both are awake times.
	issued, orphaned time.Time
	// isReported is set once its node has listed it.
	isReported   bool
	neverStarted bool
	// runsAsSpare is what its node has last said.
	runsAsSpare bool
	// isMissing is set if a later registration has left it out. That may be an old one which has come late, so the
	// next heartbeat decides.
	isMissing bool
	stop      *stop

	created, finished time.Time
	outcome           model.Outcome
	// stderr is what its node has sent with its end.
	stderr string
}

// A stop leaves the room booked until the node has confirmed it. Even a container that was
// never reported may be running, or about to be started with its token.
type stop struct {
	model.Outcome
	isSent bool
	// isRevocable is set while its only reason is that the container is missing.
	isRevocable bool
}

func (k *container) Compare(other *container) int { return k.id.Compare(other.id) }

func (k *container) isTask() bool { return !k.isMaster }

// link enters a container in the books of its application and its node.
func (k *container) link() {
	k.app.containers[k.id], k.node.containers[k.id] = k, k
	k.node.link(k.app)
}

func (k *container) booked() model.Resources {
	if k.grant == nil {
		return k.size
	}
	return k.grant.Size
}

// forget lets the node drop the outcome, which it would otherwise tell a restarted RM again.
func (k *container) forget() {
	delete(k.node.unacknowledged, k.id)
	if k.node.isActive() {
		k.node.toForget = append(k.node.toForget, k.id)
	}
}

func (k *container) resourceSeconds(now time.Time) (mib, vcore float64) {
	seconds := now.Sub(k.created).Seconds()
	return float64(k.booked().MemoryMiB()) * seconds, float64(k.booked().VCores()) * seconds
}

func (c *Core) addContainer(grant *scheduler.Grant) {
	a := c.apps.byName[grant.App]
	at := a.current()
	at.lastContainer++
	k := &container{
		id: model.ContainerID{Attempt: at.id, Number: at.lastContainer}, app: a, node: c.nodes.byName[grant.Node],
		key: grant.Key, isMaster: grant.Master, grant: grant, size: grant.Size, created: c.now, issued: c.awake,
		tags: grant.Tags(),
	}
	k.link()
	c.booked[grant] = k
	c.counts.Granted++
	if grant.Spare {
		c.counts.Lent++
	}
	c.out.touch(a)
	if k.isMaster {
		c.launchMaster(at, k)
		return
	}
	a.pending.granted = append(a.pending.granted, k)
	if !at.HadTasks {
		// This lets a restarted RM know that the master has work to lose. Nothing waits for the write.
		at.HadTasks = true
		c.out.saveApp(a)
	}
}

// grantOf counts the expiry from now, because a node judges it by its wall clock. A grant that waited through a pause
// of the RM must not have expired when its master first hears of it.
func (c *Core) grantOf(k *container) model.Grant {
	left := c.settings.GrantExpiry - c.awake.Sub(k.issued)
	grant := model.Grant{
		ID: k.id, Node: k.node.ID(), HTTPAddress: k.node.HTTPAddress, Size: k.size, Version: k.version,
		Priority: k.key.Priority, RequestID: k.key.RequestID, Loan: k.loan(), Tags: k.tags,
		Terms: model.Terms{
			User: k.app.User, Queue: k.app.Queue, IsMaster: k.isMaster, Created: k.created, Expires: c.now.Add(left),
			RM: c.run.ClusterTime, LogContext: k.app.submission.LogContext,
		},
	}
	// Root's containers do not have root's rights, but can read their master's tokens.
	if k.app.User == "root" && !k.app.submission.Unmanaged {
		grant.IsBound, grant.NamedPaths = true, k.app.namedPaths()
	}
	return grant
}

// namedPaths counts every version that a service keeps, since its master may return to one.
func (a *app) namedPaths() string {
	paths := a.submission.NamedPaths
	if a.Service == nil {
		return paths
	}
	for _, version := range a.Service.Versions {
		if own := string(version.NamedPaths); !strings.HasSuffix(paths, own) {
			paths += own
		}
	}
	return paths
}

// stopContainer does nothing to one that has ended or is being stopped, so the first reason stands.
func (c *Core) stopContainer(k *container, exitStatus int, reason string) {
	if k.stop != nil {
		k.stop.isRevocable = false
	}
	if k.stop != nil || !k.finished.IsZero() {
		return
	}
	k.stop = &stop{Outcome: model.Outcome{ExitStatus: exitStatus, Diagnostics: reason}}
	if k.grant != nil {
		c.scheduler.MarkStopping(k.grant)
	}
	c.requestHeartbeat(k.node)
}

func (c *Core) warn(k *container) {
	k.app.warned[k.id], k.app.pending.hasNewWarning = k, true
	c.out.touch(k.app)
}

func (c *Core) spare(k *container) {
	delete(k.app.warned, k.id)
	c.out.touch(k.app)
}

func (c *Core) preempt(k *container) {
	c.out.log("preempting a container", "container", k.id.String(), "queue", k.app.Queue)
	c.counts.Preempted++
	k.app.Preempted++
	c.stopContainer(k, model.ExitPreempted, "it was preempted for an application that had less than its share")
}

// containerEnded gives a container that was killed at the RM's command the RM's own reason.
func (c *Core) containerEnded(k *container, outcome model.Outcome) {
	if k.stop != nil && outcome.ExitStatus == model.ExitKilledByRM {
		outcome = k.stop.Outcome
	}
	if k.isMaster && outcome.ExitStatus < 0 {
		// The RM may still be repeating its start, and a full disk or a power cut can leave its node no record of it.
		c.withdrawToken(k)
	}
	k.isReported = true
	c.finishContainer(k, outcome)
	c.failIfServiceIsMissing(k)
}

// loseContainer finishes a container because of what has become of its node.
func (c *Core) loseContainer(k *container, what string) {
	c.withdrawToken(k)
	reason := fmt.Sprintf("node %s %s", k.node.name, what)
	c.finishContainer(k, model.Outcome{ExitStatus: model.ExitAborted, Diagnostics: reason})
}

// withdrawToken is for a container whose node may have no record of it. A task that the node has listed needs nothing,
// unless the node has lost it since, because its record turns the token away.
func (c *Core) withdrawToken(k *container) {
	if !c.isFromEarlierRun(k.id) && (!k.isReported || k.isMissing || k.isMaster) {
		k.node.withdrawn = append(k.node.withdrawn, withdrawnToken{k.id, k.size, k.issued.Add(c.settings.GrantExpiry)})
	}
}

// finishContainer frees the room of a container that is known not to be running.
func (c *Core) finishContainer(k *container, outcome model.Outcome) {
	a, at := k.app, k.app.current()
	outcome.Diagnostics = Clip(outcome.Diagnostics)
	k.finished, k.outcome = c.now, outcome
	c.rememberEnd(k)
	if k.loan().IsSpare && outcome.ExitStatus == model.ExitPreempted {
		c.counts.Evicted++
		k.node.evicted++
	}
	delete(a.containers, k.id)
	delete(a.warned, k.id)
	delete(k.node.containers, k.id)
	mibSeconds, vcoreSeconds := k.resourceSeconds(c.now)
	a.MiBSeconds += mibSeconds
	a.VCoreSeconds += vcoreSeconds
	if k.grant != nil {
		c.scheduler.Release(k.grant)
		delete(c.booked, k.grant)
	}

	if k.isTask() && !a.HasEnded() && a.owns(k.id) {
		a.pending.completed = append(a.pending.completed, k)
		k.node.unacknowledged[k.id] = true
	} else {
		k.forget()
	}
	if k == at.master && !at.HasEnded() {
		c.masterExited(at)
	}
	c.out.touch(a)
	c.retireIfDone(a)
}
