package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/nmd/nmd/internal/base/awake"
	"github.com/nmd/nmd/internal/base/backoff"
	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/core/nodecore"
	"github.com/nmd/nmd/internal/wire/hadoop/ipc"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
	"github.com/nmd/nmd/internal/wire/transport"
	"github.com/nmd/nmd/internal/wire/web"
	"github.com/nmd/nmd/internal/worker/config"
)

const (
	defaultInterval = time.Second
	// lastCallTimeout bounds each call that a node makes while it is stopping.
	lastCallTimeout = 2 * time.Second
)

var reportBackoff = backoff.Policy{First: 50 * time.Millisecond, Longest: 2 * time.Second}

// ErrDismissed is in a node's failure if the RM wants it gone, containers and all.
var ErrDismissed = errors.New("the RM told the node to shut down")

// reporter makes the calls of the tracker protocol. It adds keys, health and reports on logs to what the core says.
type reporter struct {
	*shared
	link    *link
	keys    *tokenKeys
	checks  *checks
	sampler *sampler
	uploads *uploads
	// features returns what the node has now.
	features func() model.Features

	labels     *description[*pb.NodeLabels]
	attributes *description[*pb.NodeAttributes]
	hostUse    hostUse

	client   *ipc.Client
	interval time.Duration
	// registered is closed after the first heartbeat, when the RM can place containers here.
	registered chan struct{}
	// failed gets the reason why the node cannot go on.
	failed chan error
}

func (n *Node) newReporter() *reporter {
	client := n.link.trackerClient()
	return &reporter{
		shared: n.shared, link: n.link, keys: n.keys, checks: n.checks, sampler: n.sampler, uploads: n.uploads,
		labels: newLabels(n.shared), attributes: newAttributes(n.shared),
		client: client, interval: defaultInterval, registered: make(chan struct{}), failed: make(chan error, 1),
		features: n.features,
	}
}

// run keeps the node registered and the RM informed until ctx ends.
func (r *reporter) run(ctx context.Context) {
	var scripts sync.WaitGroup
	defer scripts.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.labels.follow(ctx, &scripts)
	r.attributes.follow(ctx, &scripts)
	for pauses, lastError := reportBackoff.Start(), ""; ctx.Err() == nil; {
		err := r.report(ctx)
		pause, due, lost := r.interval, r.loop.heartbeatDue, r.client.Lost()
		switch {
		case err == nil || ctx.Err() != nil:
			pauses.Reset()
			lastError = ""
		// Once it has worked the node outlasts anything, or whoever took a restarting RM's port could end it.
		case errors.Is(err, ErrDismissed) || !isClosed(r.registered) && isRefusal(err):
			r.loop.send(nodecore.Unregistered{})
			r.failed <- fmt.Errorf("cannot work with the RM at %s: %w", r.client.Server(), err)
			return
		default:
			if err.Error() != lastError {
				r.log.Warn("cannot reach the RM; retrying", "rm", r.client.Address, "error", err)
			}
			pause, due, lost, lastError = r.client.Pause(pauses.Next()), nil, nil, err.Error()
		}
		r.link.isFailing.Store(lastError != "")
		select {
		case <-time.After(pause):
		case <-due:
		case <-lost:
		case <-ctx.Done():
		}
	}
}

func isRefusal(err error) bool {
	return errors.Is(err, transport.ErrUntrusted) || errors.Is(err, errUnverifiedNames) || web.IsRefusal(err) ||
		ipc.AccessDenied.Matches(err) || ipc.Failed.Matches(err)
}

func (r *reporter) report(ctx context.Context) error {
	if ask(r.loop, (*nodecore.Node).NeedsRegistration) {
		if err := r.register(ctx); err != nil {
			return err
		}
	}
	if err := r.heartbeat(ctx); err != nil {
		return err
	}
	r.keys.save()
	if !isClosed(r.registered) {
		close(r.registered)
	}
	return nil
}

func (r *reporter) register(ctx context.Context) error {
	r.link.followRM()
	request := ask(r.loop, (*nodecore.Node).Registration)
	request.HTTPPort = r.webPort
	request.HostName, _ = os.Hostname() // The RM can do without.
	message := yarn.RegisterNodeRequestProto(request)
	message.Labels, message.Attributes = r.labels.current(), r.attributes.current()
	r.addStderrEnds(message.GetContainers())
	r.addPlacements(message.GetContainers())
	reply, err := yarn.RegisterNode.Call(ctx, r.client, message)
	if err != nil {
		return err
	}
	if reply.GetAction() == pb.NodeAction_SHUTDOWN {
		return fmt.Errorf("%w: %s", ErrDismissed, reply.GetDiagnostics())
	}
	if err := r.link.meetRM(ctx, r.client.Server(), reply); err != nil {
		// The RM would place containers here until the node expired. Those that run are kept for a corrected start.
		if isRefusal(err) && len(message.GetContainers()) == 0 {
			r.withdraw(ctx)
		}
		return err
	}
	r.keys.add(reply.GetOlderContainerTokenKey(), reply.GetOlderNodeTokenKey())
	r.keys.add(reply.GetContainerTokenKey(), reply.GetNodeTokenKey())
	r.labels.answered(message.GetLabels(), reply.GetLabelsAccepted(), reply.GetDiagnostics())
	r.attributes.answered(message.GetAttributes(), reply.GetAttributesAccepted(), reply.GetDiagnostics())
	given := r.givenCapacity(reply.GetCapacity())
	r.uploads.tokens.forgetSequence()
	r.loop.send(nodecore.Registered{Capacity: request.Capacity, RM: reply.GetRmIdentifier(), Given: given})
	r.log.Info("registered with the RM", "node", r.currentID().String(), "rm", r.client.Server())
	return nil
}

// withdraw takes back a registration whose terms the node has refused.
func (r *reporter) withdraw(ctx context.Context) {
	ctx, cancel := awake.WithTimeout(ctx, lastCallTimeout)
	defer cancel()
	if err := r.callUnregister(ctx); err != nil {
		r.log.Warn("cannot take back the node's registration", "error", err)
	}
}

func (r *reporter) heartbeat(ctx context.Context) error {
	healthy, report := r.checks.health()
	var request model.HeartbeatRequest
	var isRepeating bool
	r.loop.read(func(core *nodecore.Node) { request, isRepeating = core.Heartbeat(), core.IsRepeating() })
	request.Healthy, request.HealthReport, request.ReportTime = healthy, report, time.Now()
	request.Features = r.features()
	message := yarn.HeartbeatRequestProto(request)
	message.Status.ContainersUtilization, message.LogReports = r.sampler.utilization.Load(), r.uploads.unreported()
	if !isRepeating {
		message.Labels, message.Attributes = r.labels.due(), r.attributes.due()
	}
	message.Status.KeepAliveApplications = r.uploads.keptAlive()
	message.TokenSequence = r.uploads.tokens.knownSequence()
	r.addInsight(message.GetStatus())
	containerKeys, nodeKeys := r.keys.rings()
	message.KnownContainerTokenKey = &pb.MasterKey{Id: new(containerKeys.Current().ID)}
	message.KnownNodeTokenKey = &pb.MasterKey{Id: new(nodeKeys.Current().ID)}

	reply, err := yarn.Heartbeat.Call(ctx, r.client, message)
	if err != nil {
		r.loop.send(nodecore.HeartbeatFailed{})
		return err
	}
	answer := nodecore.HeartbeatAnswered{Sent: request.Containers, Reply: yarn.HeartbeatReplyOf(reply)}
	switch answer.Reply.Action {
	case model.ActionShutdown:
		return fmt.Errorf("%w: %s", ErrDismissed, reply.GetDiagnostics())
	case model.ActionResync:
		r.log.Info("registering again", "reason", reply.GetDiagnostics())
		r.loop.send(answer)
		return nil
	case model.ActionNormal:
	}
	if answer.Reply.Interval > 0 {
		r.interval = answer.Reply.Interval
	}
	if !isRepeating {
		r.uploads.markReported(len(message.GetLogReports()))
	}
	r.uploads.tokens.take(reply)
	r.keys.add(reply.GetContainerTokenKey(), reply.GetNodeTokenKey())
	r.labels.answered(message.GetLabels(), reply.GetLabelsAccepted(), reply.GetDiagnostics())
	r.attributes.answered(message.GetAttributes(), reply.GetAttributesAccepted(), reply.GetDiagnostics())
	answer.Reply.Capacity = r.givenCapacity(reply.GetCapacity())
	answer.Reply.Resize = r.genuineGrants(reply.GetContainersToUpdate())
	r.loop.send(answer)
	if !isClosed(r.keys.ready) {
		close(r.keys.ready)
	}
	for _, order := range answer.Reply.Signals {
		r.loop.signal(order)
	}
	return nil
}

// givenCapacity leaves out a size that would have the node dismissed at its next registration. Hadoop's RM shrinks a
// node to what is in use there while it decommissions it.
func (r *reporter) givenCapacity(given *pb.Resource) *model.Resources {
	least := model.Size(int64(config.MinMemoryMiB.In(r.config())), config.MinVCores.In(r.config()))
	if given == nil || !least.FitsIn(yarn.ResourcesOf(given)) {
		return nil
	}
	return new(yarn.ResourcesOf(given))
}

// genuineGrants believes only what is inside each token.
func (r *reporter) genuineGrants(updates []*pb.Container) (grants []model.Grant) {
	for _, update := range updates {
		identifier, err := r.keys.verify(update.GetToken())
		if err != nil {
			r.log.Warn("refused a container token from the RM", "reason", err)
			continue
		}
		grant := grantOf(identifier)
		grant.Token = yarn.TokenOf(update.GetToken())
		grants = append(grants, grant)
	}
	return grants
}

// lastHeartbeat reports the last outcomes, and that the node wants nothing new. run must have returned.
func (r *reporter) lastHeartbeat() { r.callBriefly(r.heartbeat) }

// unregister saves the RM from waiting to find the node lost.
func (r *reporter) unregister() {
	defer r.client.Close()
	r.callBriefly(r.callUnregister)
}

func (r *reporter) callUnregister(ctx context.Context) error {
	request := &pb.UnregisterNodeRequest{NodeId: yarn.NodeIDProto(r.currentID())}
	_, err := yarn.UnregisterNode.Call(ctx, r.client, request)
	return err
}

func (r *reporter) callBriefly(call func(context.Context) error) {
	ctx, cancel := awake.WithTimeout(context.Background(), lastCallTimeout)
	defer cancel()
	if !ask(r.loop, (*nodecore.Node).IsRegistered) {
		return
	}
	if err := call(ctx); err != nil {
		r.loop.send(nodecore.Unregistered{})
		r.log.Warn("cannot tell the RM that the node is stopping", "error", err)
	}
}
