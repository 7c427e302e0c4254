package rm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/nmd/nmd/internal/base/texts"
	"github.com/nmd/nmd/internal/core/rmcore"
	"github.com/nmd/nmd/internal/core/servicecore"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
	"github.com/nmd/nmd/internal/wire/web"
	"github.com/nmd/nmd/internal/worker/launchenv"
	"github.com/nmd/nmd/internal/worker/rmapi"
)

const (
	maxSpecBytes = 512 << 10
	// maxSettingsBytes bounds what a version keeps to describe itself.
	maxSettingsBytes = 64 << 10
)

// specRoute serves apply or plan.
func (m serviceAPI) specRoute(isPlan bool) web.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var body json.RawMessage
		if err := web.Decode(w, r, maxSpecBytes, &body); err != nil {
			return err
		}
		apply, err := readSpec(body)
		if err := cmp.Or(servicecore.CheckName(r.PathValue("name")), err); err != nil {
			return web.Refuse(http.StatusBadRequest, "%v", err)
		}
		return web.JSON(func(r *http.Request) (rmapi.ServiceChange, error) { return m.apply(r, apply, isPlan) })(w, r)
	}
}

func readSpec(body []byte) (apply servicecore.Apply, _ error) {
	spec := rmapi.ServiceSpec{Queue: "default", Policy: servicecore.DefaultPolicy, MemoryMiB: 512, VCores: 1}
	spec.Logs = launchenv.DefaultRotation
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&spec); err != nil {
		return apply, fmt.Errorf("the request is not the JSON that this route takes: %w", err)
	}
	if spec.Launch == nil {
		spec.Launch, spec.Settings = launchOfSpec(spec)
	}
	template, err := templateOf(spec)
	return servicecore.Apply{
		Count: spec.Count, Policy: spec.Policy, Queue: spec.Queue, Priority: spec.Priority, Template: template,
	}, err
}

func launchOfSpec(spec rmapi.ServiceSpec) (launch []byte, settings map[string]string) {
	direct := launchenv.Direct{Args: texts.Convert[[]byte](spec.Command), Extras: spec.Extras}
	names, forNode := slices.Sorted(maps.Keys(spec.Env)), map[string]string{}
	for _, name := range names {
		direct.Env = append(direct.Env, []byte(name+"="+spec.Env[name]))
		if strings.HasPrefix(name, "NMD_") {
			forNode[name] = spec.Env[name]
		}
	}
	launch, _ = proto.Marshal(direct.LaunchContext(forNode)) // It has no required field.
	return launch, map[string]string{
		"command": strings.Join(spec.Command, " "), "env": strings.Join(names, ", "),
		"memory": fmt.Sprint(spec.MemoryMiB, "M"), "vcores": fmt.Sprint(spec.VCores),
	}
}

// templateOf reads from the launch context what the master's core must know of it.
func templateOf(spec rmapi.ServiceSpec) (none servicecore.Template, _ error) {
	launch := &pb.LaunchContext{}
	if err := proto.Unmarshal(spec.Launch, launch); err != nil {
		return none, fmt.Errorf("the launch context is malformed: %w", err)
	}
	env, direct, err := launchenv.Read(launch)
	_, limitsErr := launchenv.ParseLimits(env)
	_, placementErr := launchenv.PlacementOf(launchenv.Variables(env, direct))
	described, _ := json.Marshal(spec.Settings) // Strings always encode.
	switch {
	case len(spec.Command) == 0 && direct == nil:
		return none, errors.New("a service needs a command")
	case cmp.Or(err, limitsErr, placementErr) != nil:
		return none, cmp.Or(err, limitsErr, placementErr)
	case direct.Extras.Logs == launchenv.LogRotation{}:
		return none, errors.New("a service's logs must be rotated")
	case launchenv.ExecutionOf(launch).IsSpare():
		return none, errors.New("a service cannot have the class spare, since all its instances could be evicted")
	case spec.MemoryMiB < 1 || spec.VCores < 1:
		return none, errors.New("a service's memory_mb and vcores must be at least 1")
	case len(described) > maxSettingsBytes:
		return none, fmt.Errorf("a service's settings may take %d KiB", maxSettingsBytes>>10)
	}
	optional, err := optionalOf(spec.Resources)
	if err != nil {
		return none, err
	}
	ports, isFixed := direct.Extras.Ports, func(p launchenv.Port) bool { return p.Number != 0 }
	return servicecore.Template{
		MemoryMiB: spec.MemoryMiB, VCores: spec.VCores, Launch: spec.Launch, Needs: launchenv.NeedsOf(launch),
		HasPort: len(ports) > 0, HasFixedPort: slices.ContainsFunc(ports, isFixed),
		HasVolume: launchenv.Lookup(launchenv.Variables(env, direct), launchenv.VolumesVariable) != "",
		Settings:  spec.Settings, Optional: optional, NamedPaths: launchenv.PathsOf(launch),
	}, nil
}

func (m serviceAPI) apply(r *http.Request, apply servicecore.Apply, isPlan bool) (rmapi.ServiceChange, error) {
	who, service := visitorOf(r).requester, m.find(r.PathValue("name"))
	switch {
	case service == nil || service.HasEnded():
		return m.create(r, apply, service, isPlan)
	case !mayChangeService(who, service):
		return rmapi.ServiceChange{}, errNotOwner(who, service)
	case who.Name != service.User:
		// An administrator is not root, and cannot have more files read as root.
		versions := service.Service.Versions
		apply.Template.NamedPaths = versions[len(versions)-1].NamedPaths
	}
	// The plan comes first, so that a service is not moved for a change that is then refused.
	planned, err := m.change(r, service, apply, true)
	if err != nil || isPlan {
		return planned, err
	}
	before := service.Service
	if apply.Queue != before.Queue {
		move := rmcore.Move{App: service.ID, Queue: apply.Queue, By: who.User, Force: who.administrator}
		_, err = m.loop.call(r.Context(), move, nil)
	}
	if err == nil && (apply.Priority != nil || before.Priority != nil) {
		priority := rmcore.SetPriority{App: service.ID, Priority: *cmp.Or(apply.Priority, new(int32))}
		_, err = m.loop.call(r.Context(), priority, nil)
	}
	if err != nil {
		return rmapi.ServiceChange{}, withStatus(err)
	}
	return m.change(r, service, apply, false)
}

// create lets instances go back to the volumes of the last service of the name, which may be nil.
func (m serviceAPI) create(
	r *http.Request, apply servicecore.Apply, last *rmcore.Service, isPlan bool,
) (none rmapi.ServiceChange, _ error) {
	who, name := visitorOf(r).requester, r.PathValue("name")
	wanted, err := (*servicecore.Wanted)(nil).With(apply, servicecore.Ledger{}, who.Name, time.Now().UTC())
	if err != nil {
		return none, web.Refuse(http.StatusBadRequest, "%v", err)
	}
	if last != nil && last.User == who.Name {
		wanted.Homes = last.Service.Homes
	}
	created := rmapi.ServiceChange{
		Name: name, Creates: true, Version: 1, Changes: servicecore.Compare(nil, wanted, servicecore.Ledger{}),
	}
	if isPlan {
		m.loop.read(func(core *rmcore.Core) { err = core.CheckService(who.Name, nil, wanted) })
		return created, withStatus(exceptionOf(err))
	}
	fresh, err := clientAPI(m).newApplication(r.Context(), who, nil)
	if err != nil {
		return none, withStatus(err)
	}
	submission := &pb.Submission{
		ApplicationId: fresh.GetApplicationId(), Name: &name, Type: new(rmapi.ServiceType), Queue: &apply.Queue,
		Master: launchenv.BuiltInMaster(rmapi.ServiceMasterRole), KeepContainers: new(true),
		MasterResource: yarn.Resource(launchenv.MasterMemoryMiB, 0),
	}
	if err := cleanSubmission(submission); err != nil {
		return none, web.Refuse(http.StatusBadRequest, "%v", err)
	}
	submit := submitOf(submission, who)
	submit.Priority, submit.Service, submit.StoreErr = apply.Priority, wanted, m.store.Err()
	_, err = m.loop.call(r.Context(), submit, nil)
	return created, withStatus(err)
}
