package node

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nmd/nmd/internal/base/awake"
	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/host/shim"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/launchenv"
	"github.com/nmd/nmd/internal/worker/node/secrets"
	"github.com/nmd/nmd/internal/worker/node/store"
	"github.com/nmd/nmd/internal/worker/nodeapi"
)

// secretsPatience is for a file system that hangs.
const secretsPatience = time.Minute

// servingState is a container's ports, check and health. It is zero for one that has neither ports nor a check.
type servingState struct {
	// saving keeps an older record from overwriting a newer one.
	saving sync.Mutex
	mu     sync.Mutex
	record store.Serving
}

func (s *servingState) snapshot() store.Serving {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

func (s *servingState) update(change func(*store.Serving)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.record)
}

// beginRun reports whether the run has a check to keep making.
func (s *servingState) beginRun(start shim.Start) (hasCheck bool) {
	s.update(func(r *store.Serving) {
		hasCheck = r.Check != nil
		if !hasCheck {
			r.Health = model.Healthy
		} else if r.RunStartedAt != start.UnixNanoseconds || r.Health == model.HealthNone {
			r.Health, r.Reason, r.RunStartedAt = model.HealthStarting, "", start.UnixNanoseconds
		}
	})
	return hasCheck
}

// endRun comes after the last check of a run.
func (s *servingState) endRun() {
	s.update(func(r *store.Serving) { r.Health, r.Reason = model.HealthNone, "" })
}

func isServing(record store.Serving) bool { return len(record.Ports) > 0 || record.Check != nil }

func (s *shared) saveServing(c *container) error {
	c.serving.saving.Lock()
	defer c.serving.saving.Unlock()
	return s.store.SaveServing(c.app.record.ID, c.id, c.serving.snapshot())
}

// provideExtras gives a container its ports and secrets, and adds them to its request. It is repeated for each run,
// which keeps the ports and reads the secrets again.
func (l *launcher) provideExtras(c *container, r *launchRequest) error {
	if r.env[launchenv.RestartVariable] == launchenv.RestartAlways {
		if err := l.store.MarkService(c.app.record.ID); err != nil {
			return err
		}
	}
	var extras launchenv.Extras
	if r.direct != nil {
		extras = r.direct.Extras
	}
	wasServing := isServing(c.serving.snapshot())
	if extras.IsZero() && !wasServing {
		return nil
	}
	ports, err := l.limiter.pool.ports.Take(c.id, extras.Ports, config.ContainerPorts.In(l.config()))
	if err != nil {
		return err
	}
	own := map[string]string{}
	for name, number := range ports {
		own[launchenv.PortVariable(name)] = strconv.Itoa(number)
	}
	if len(ports) > 0 {
		own["NM_HOST"] = l.currentID().Host
	}
	var secretVariables []string
	if len(extras.Secrets) > 0 {
		own[launchenv.SecretsDir], secretVariables, err = provideSecrets(c, r)
		if err != nil {
			return err
		}
	}
	record := store.Serving{Ports: ports}
	if r.direct != nil {
		r.direct = withVariables(r.direct, own, secretVariables)
		r.variables = r.wishes.translated.Overrule(launchenv.Variables(r.env, r.direct))
		record.Check = r.direct.Extras.Check
	}
	if !isServing(record) && !wasServing {
		return nil
	}
	c.serving.update(func(old *store.Serving) { *old = record })
	return l.saveServing(c)
}

// provideSecrets reads as the submitter, and writes as the container's user. dir is as the container sees it.
func provideSecrets(c *container, r *launchRequest) (dir string, variables []string, _ error) {
	ctx, cancel := awake.WithTimeout(c.ctx, secretsPatience)
	defer cancel()
	wanted, reader := r.direct.Extras.Secrets, r.submitter
	if slices.ContainsFunc(wanted, func(secret launchenv.Secret) bool { return !c.isNamed(secret.Path) }) {
		reader = c.app.record.RunAs
	}
	values, err := secrets.Read(ctx, reader, wanted)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return "", nil, errors.New("its secrets could not be read within " + secretsPatience.String())
	}
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(c.workDir, secrets.Subdir)
	isFile := func(secret launchenv.Secret) bool { return !secret.AsVariable }
	isMounted := r.wishes.executor == config.OCIExecutor && slices.ContainsFunc(wanted, isFile)
	err = c.app.record.RunAs.Do(func() (err error) {
		variables, err = secrets.Deliver(dir, wanted, values)
		if err != nil || !isMounted {
			return err
		}
		return secrets.Share(dir)
	})
	if isMounted {
		dir = secrets.InImage
		r.wishes.mounts = append(r.wishes.mounts, launchenv.Volume{Source: secrets.Subdir, Target: dir})
	}
	return dir, variables, err
}

// withVariables returns a copy of a command that has more variables, and the value of each of own in place of
// ${NAME}. A secret is never put in, since every user can see a process's arguments.
func withVariables(direct *launchenv.Direct, own map[string]string, secretVariables []string) *launchenv.Direct {
	var pairs, added []string
	for name, value := range own {
		pairs, added = append(pairs, "${"+name+"}", value), append(added, name+"="+value)
	}
	replacer := strings.NewReplacer(pairs...)
	changed := *direct
	changed.Args, changed.Env = replaceEach(replacer, direct.Args), replaceEach(replacer, direct.Env)
	for _, variable := range slices.Concat(added, secretVariables) {
		changed.Env = append(changed.Env, []byte(variable))
	}
	if direct.Extras.Check != nil {
		check := direct.Extras.Check.WithDefaults()
		check.Command = replaceEach(replacer, check.Command)
		changed.Extras.Check = &check
	}
	return &changed
}

func replaceEach[Text string | []byte](replacer *strings.Replacer, texts []Text) (replaced []Text) {
	for _, text := range texts {
		replaced = append(replaced, Text(replacer.Replace(string(text))))
	}
	return replaced
}

// adoptServing takes up the ports of a container that an earlier run has left, and its health if it still runs.
func (n *Node) adoptServing(c *container, isRunning bool) {
	record, err := n.store.Serving(c.app.record.ID, c.id)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			n.log.Error("a container's ports and check are lost", "container", c.id, "error", err)
		}
		return
	}
	if !isRunning {
		record.Health, record.Reason = model.HealthNone, ""
	}
	n.limiter.pool.ports.Retake(c.id, record.Ports)
	c.serving.update(func(old *store.Serving) { *old = record })
}

// currentServing has no health for a command that is being stopped.
func (c *container) currentServing() store.Serving {
	record := c.serving.snapshot()
	if c.ctx.Err() != nil || c.snapshot().Info.Stopping {
		record.Health, record.Reason = model.HealthNone, ""
	}
	return record
}

// addServing completes the status that a master gets. To a master, a command with no check is healthy while it runs.
func (c *container) addServing(status *pb.ContainerStatus) {
	record := c.currentServing()
	if record.Health != model.HealthNone {
		status.Health, status.HealthReason = new(string(record.Health)), &record.Reason
	}
	if len(record.Ports) > 0 {
		status.Ports = map[string]int32{}
	}
	for name, number := range record.Ports {
		status.Ports[name] = int32(number)
	}
}

func (c *container) withServing(view nodeapi.Container) nodeapi.Container {
	if record := c.currentServing(); isServing(record) && view.State != nodeapi.Complete {
		view.Ports, view.Health, view.HealthReason = record.Ports, string(record.Health), record.Reason
	}
	return view
}
