package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/core/nodecore"
	"github.com/nmd/nmd/internal/host/users"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/launchenv"
	"github.com/nmd/nmd/internal/worker/node/cgtree"
	"github.com/nmd/nmd/internal/worker/node/launch"
	"github.com/nmd/nmd/internal/worker/node/localize"
	"github.com/nmd/nmd/internal/worker/node/store"
	"github.com/nmd/nmd/plugins"
)

// admitter turns a request to start a container into a record, or into a refusal.
type admitter struct {
	*shared
	limiter   *limiter
	executors *executors
	checks    *checks
	services  *services
	// launches counts the containers that were admitted, which take the directories in turn. The loop guards it.
	launches int
}

// launchRequest is a launch context that has been read, and what the phases of the launch add to it.
type launchRequest struct {
	launch           *pb.LaunchContext
	submitter, runAs users.Account
	resources        []localize.Resource
	env              map[string]string
	direct           *launchenv.Direct
	asked            launchenv.Limits
	services         serviceRequest
	variables        []string
	retry            nodecore.RetryPolicy
	// isRelaunch is set if the container's directories hold what an earlier run has left.
	isRelaunch bool
	wishes     wishes
	// isSandboxed is set for the choice of its executor.
	isSandboxed bool

	// isConfinedEarly says that the node's own executor has been called while the directories were made.
	isConfinedEarly bool
	confineErr      error
	shimFiles       *shimFiles

	plan    launch.Plan
	volumes []plugins.Volume
	// command is the plan's, as the executors have changed it.
	command plugins.Command
}

func (a *admitter) readRequest(ctx context.Context, user string, launch *pb.LaunchContext) (*launchRequest, error) {
	r := &launchRequest{launch: launch}
	var err error
	if r.env, r.direct, err = launchenv.Read(launch); err != nil {
		return nil, err
	}
	r.variables = launchenv.Variables(r.env, r.direct)
	if err := a.executors.readWishes(r); err != nil {
		return nil, err
	}
	if r.resources, err = localize.Resources(launch); err != nil {
		return nil, err
	}
	if r.retry, err = retryPolicyOf(a.config(), launch.GetRetry(), r.env); err != nil {
		return nil, err
	}
	if r.asked, err = launchenv.ParseLimits(r.env); err != nil {
		return nil, err
	}
	if r.services, err = a.services.read(launch); err != nil {
		return nil, err
	}
	r.submitter, r.runAs, err = a.accountsFor(ctx, user)
	return r, err
}

// admit starts a container or refuses it. It returns once a restart could no longer lose it.
func (a *admitter) admit(ctx context.Context, grant *pb.ContainerTokenIdentifier, launch *pb.LaunchContext,
	isSelfTest bool,
) (*container, error) {
	request, err := a.readRequest(ctx, grant.GetSubmitter(), launch)
	if err == nil {
		err = a.services.refuseMissing(grant, request.services)
	}
	if err != nil {
		return nil, err
	}
	record, err := a.newRecord(ctx, grant, request)
	if err != nil {
		return nil, err
	}
	record.Runs.Plan.Revision.Retry = request.retry
	start := nodecore.StartRequested{
		Grant: grantOf(grant), Grace: record.Grace, Retry: request.retry, IsSelfTest: isSelfTest,
	}
	id := start.Grant.ID
	_, err = os.Lstat(a.store.ContainerDir(id.Attempt.App.String(), id.String()))
	start.HasRecord = err == nil

	c, err := a.loop.admit(start, func(owner *app) (*container, error) {
		if err := a.limiter.pool.take(a.config(), &record, request.asked.Exclusive); err != nil {
			return nil, err
		}
		if owner == nil {
			owner = a.newApp(id.Attempt.App, grant.GetSubmitter(), request)
		}
		a.place(&record, owner, grant, request)
		a.cache.Hold(record.CacheKeys)
		c := newContainer(owner, record, grant)
		c.request, c.isSelfTest = request, isSelfTest
		a.executors.holdChosen(c)
		a.counts.started.Add(1)
		return c, nil
	})
	if err == nil && !isSelfTest {
		<-c.recorded
	}
	return c, err
}

// newRecord returns one that has its executor, limits, class and grace.
func (a *admitter) newRecord(ctx context.Context, grant *pb.ContainerTokenIdentifier, request *launchRequest,
) (record store.Container, _ error) {
	request.isSandboxed = request.asked.Sandbox || grant.GetSandbox() || a.config().DefaultLimits().Sandbox
	executor, err := a.executors.choose(ctx, request)
	if err != nil {
		return record, err
	}
	if record, err = a.limiter.limitsFor(a.config(), grant, request.asked, executor); err != nil {
		return record, err
	}
	if record.Info.Class, err = a.classFor(ctx, grant, request.asked.Class); err != nil {
		return record, err
	}
	err = a.readGrace(request.env, &record)
	return record, err
}

// readGrace puts into a new record the time from SIGTERM to SIGKILL that its application asks for. More than the
// ceiling is lowered and not refused, or a low ceiling would turn away every job with the default of nmd run.
func (a *admitter) readGrace(env map[string]string, into *store.Container) error {
	text, isAsked := env[launchenv.GraceVariable]
	if !isAsked {
		return nil
	}
	grace, err := launchenv.ParseGrace(text)
	if err != nil {
		return fmt.Errorf("%s is %.100q, but %w", launchenv.GraceVariable, text, err)
	}
	if ceiling := config.MaxGrace.In(a.config()); grace > ceiling {
		warning := fmt.Sprintf("its grace is %s and not %s, by %s", ceiling, grace, config.MaxGrace.Name)
		grace, into.Info.Warnings = ceiling, append(into.Info.Warnings, warning)
	}
	into.Grace = &grace
	return nil
}

func (a *admitter) newApp(id model.AppID, submitter string, request *launchRequest) *app {
	return &app{record: store.App{
		ID: id.String(), Submitter: submitter, SubmitterUID: request.submitter.UID, RunAs: request.runAs,
		ACLs: aclsOf(request.launch), BeganAt: time.Now(),
		LocalRoots: config.LocalDirs.In(a.config()), LogRoots: config.LogDirs.In(a.config()),
	}}
}

// place gives a record its directories and its cgroup, and completes it.
func (a *admitter) place(r *store.Container, owner *app, grant *pb.ContainerTokenIdentifier, request *launchRequest) {
	id, good := yarn.ContainerIDOf(grant.GetContainerId()).String(), a.checks.onGoodDisks(owner.record)
	a.launches++
	r.WorkDir = filepath.Join(good.Dirs()[a.launches%len(good.LocalRoots)], id)
	r.TmpDir = store.NewTmpDir(good.LocalRoots[a.launches%len(good.LocalRoots)])
	r.LogDir = filepath.Join(good.LogRoots[a.launches%len(good.LogRoots)], owner.record.ID, id)
	if tree := a.limiter.tree; tree != nil {
		group := tree.Batch()
		if r.Info.Class == launchenv.LatencyClass {
			group = tree.Latency()
		}
		r.Cgroup = cgtree.ContainerCgroup(group, id, r.Limits.Kinds())
	}
	r.Grant, _ = proto.Marshal(grant) // It was decoded from such bytes.
	r.Asked, r.BootID = launchenv.LimitTexts(request.env), a.bootID
	r.CacheKeys = localize.Keys(owner.record, request.resources)
	r.QuotesLogs = request.direct == nil || request.direct.Self
	r.Info.ID, r.Info.State, r.Info.ExitStatus = id, store.Preparing, model.ExitNotLaunched
	r.Info.User, r.Info.RunAs, r.Info.Limits = owner.record.Submitter, owner.record.RunAs.Name, shownLimits(*r)
	r.Info.Master = grant.GetType() == pb.ContainerTokenIdentifier_MASTER
	noteChange(r)
}
