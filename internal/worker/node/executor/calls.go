package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/nmd/nmd/internal/base/awake"
	"github.com/nmd/nmd/internal/base/backoff"
	"github.com/nmd/nmd/internal/host/executorwire"
	"github.com/nmd/nmd/internal/host/executorwire/executorpb"
	"github.com/nmd/nmd/isolation"
	"github.com/nmd/nmd/plugins"
)

const (
	// readyPatience bounds the wait for an executor that says again and again that it is not ready.
	readyPatience = 30 * time.Minute
)

// ErrHangs is in the error of a call that ran out of time.
var ErrHangs = errors.New("hangs")

// ErrLacksCall is in the error of an optional call that the executor does not have.
var ErrLacksCall = errors.New("lacks the call")

// Probe asks which limits the executor can enforce.
func (c *Client) Probe(ctx context.Context, parent isolation.Cgroup) (isolation.Support, error) {
	abilities, err := c.Inspect(ctx, parent)
	return abilities.Support, err
}

// Abilities is an executor's whole answer to a probe.
type Abilities struct {
	Support isolation.Support
	// Description is nil for one that gives none.
	Description *plugins.Description
}

// Inspect is Probe, with the executor's description.
func (c *Client) Inspect(ctx context.Context, parent isolation.Cgroup) (Abilities, error) {
	return c.probe(ctx, &executorpb.ProbeRequest{Cgroup: executorwire.CgroupProto(parent)})
}

// Describe returns nil for an executor that gives no description.
func (c *Client) Describe(ctx context.Context) (*plugins.Description, error) {
	abilities, err := c.probe(ctx, &executorpb.ProbeRequest{DescribeOnly: true})
	return abilities.Description, err
}

func (c *Client) probe(ctx context.Context, request *executorpb.ProbeRequest) (Abilities, error) {
	var reply *executorpb.ProbeResponse
	err := c.call(ctx, "Probe", func(ctx context.Context, rpc executorpb.ExecutorClient) (err error) {
		reply, err = rpc.Probe(ctx, request)
		return err
	})
	return Abilities{Support: executorwire.SupportOf(reply), Description: descriptionOf(reply.GetDescription())}, err
}

// Prepare sets a container up and returns the command to run. The end of ctx stops it only between
// calls, because a call that ran on behind Cleanup would leak what it sets up.
func (c *Client) Prepare(ctx context.Context, container plugins.Container) (plugins.Command, error) {
	return c.PrepareWithProgress(ctx, container, func(string) {})
}

// PrepareWithProgress is Prepare, and reports what the executor says each time that it is not ready.
func (c *Client) PrepareWithProgress(ctx context.Context, container plugins.Container, report func(progress string),
) (plugins.Command, error) {
	patience, cancel := awake.WithTimeout(context.WithoutCancel(ctx), readyPatience)
	defer cancel()
	retry := backoff.Policy{First: 10 * time.Millisecond, Longest: 250 * time.Millisecond}.Start()
	for {
		command, err := c.prepareOnce(context.WithoutCancel(ctx), container)
		if err == nil && len(command.Args) == 0 {
			err = fmt.Errorf("the %s executor returned no command", c.Name)
		}
		progress, isNotReady := errors.AsType[notReady](err)
		if !isNotReady || patience.Err() != nil {
			return command, err
		}
		report(string(progress))
		select {
		case <-time.After(retry.Next()):
		case <-ctx.Done():
			return command, err
		}
	}
}

// Confine is Prepare for an executor that is always ready and changes no command, and so needs none.
func (c *Client) Confine(ctx context.Context, container plugins.Container) error {
	_, err := c.prepareOnce(ctx, container)
	return err
}

func (c *Client) prepareOnce(ctx context.Context, container plugins.Container) (plugins.Command, error) {
	var reply *executorpb.PrepareResponse
	err := c.call(ctx, "Prepare", func(ctx context.Context, rpc executorpb.ExecutorClient) (err error) {
		reply, err = rpc.Prepare(ctx, &executorpb.PrepareRequest{Container: containerProto(container)})
		return err
	})
	return commandOf(reply.GetCommand()), err
}

// Started says that the command has started. The error is an ErrLacksCall if the executor does not want to know.
func (c *Client) Started(ctx context.Context, container plugins.Container) error {
	return c.call(ctx, "Started", func(ctx context.Context, rpc executorpb.ExecutorClient) error {
		_, err := rpc.Started(ctx, &executorpb.StartedRequest{Container: containerProto(container)})
		return err
	})
}

// Enter returns the command that runs an entry's in a running container.
func (c *Client) Enter(ctx context.Context, container plugins.Container, entry plugins.Entry) (plugins.Command, error) {
	var reply *executorpb.EnterResponse
	err := c.call(ctx, "Enter", func(ctx context.Context, rpc executorpb.ExecutorClient) (err error) {
		reply, err = rpc.Enter(ctx, &executorpb.EnterRequest{
			Container: containerProto(container), Command: commandProto(entry.Command), Terminal: entry.Terminal,
		})
		return err
	})
	if err == nil && len(reply.GetCommand().GetArgs()) == 0 {
		err = fmt.Errorf("the %s executor returned no command", c.Name)
	}
	return commandOf(reply.GetCommand()), err
}

// Update applies changed limits.
func (c *Client) Update(ctx context.Context, container plugins.Container) error {
	return c.call(ctx, "Update", func(ctx context.Context, rpc executorpb.ExecutorClient) error {
		_, err := rpc.Update(ctx, &executorpb.UpdateRequest{Container: containerProto(container)})
		return err
	})
}

// Cleanup undoes Prepare.
func (c *Client) Cleanup(ctx context.Context, container plugins.Container) error {
	return c.call(ctx, "Cleanup", func(ctx context.Context, rpc executorpb.ExecutorClient) error {
		_, err := rpc.Cleanup(ctx, &executorpb.CleanupRequest{Container: containerProto(container)})
		return err
	})
}

// call repeats a call once, on a new process, if the plugin died or hung. The contract makes that safe.
func (c *Client) call(ctx context.Context, name string, send func(context.Context, executorpb.ExecutorClient) error,
) error {
	var failed *instance
	for {
		current, err := c.running(ctx, failed)
		if failed == nil && errors.As(err, new(falseStart)) {
			failed = current
			continue
		}
		if err != nil {
			return fmt.Errorf("start the %s executor: %w", c.Name, err)
		}
		callCtx, cancel := awake.WithTimeout(ctx, current.program.Timeout)
		err = send(callCtx, current.process.rpc)
		code := status.Code(err)
		// gRPC sees only that the call was cancelled.
		if code == codes.Canceled && errors.Is(callCtx.Err(), context.DeadlineExceeded) {
			code = codes.DeadlineExceeded
		}
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("%s executor: %w", c.Name, context.Cause(ctx))
		case code == codes.Aborted:
			return fmt.Errorf("%s executor: %w", c.Name, notReady(status.Convert(err).Message()))
		case code == codes.Unimplemented:
			return fmt.Errorf("the %s executor %w %s", c.Name, ErrLacksCall, name)
		case code != codes.Unavailable && code != codes.DeadlineExceeded && code != codes.Canceled:
			return fmt.Errorf("%s executor: %s", c.Name, status.Convert(err).Message())
		case failed == nil:
			failed = current
		case code == codes.DeadlineExceeded:
			c.discard(current)
			return fmt.Errorf("the %s executor %w: twice it did not answer %s within %s", c.Name, ErrHangs, name,
				current.program.Timeout)
		default:
			c.discard(current)
			<-current.gone // its connection can break before its output has been read
			return fmt.Errorf("the %s executor failed twice during %s: %s%s", c.Name, name,
				status.Convert(err).Message(), current.process.output.lastWords())
		}
	}
}

// notReady has the executor's own words.
type notReady string

func (e notReady) Error() string { return string(e) }

func (notReady) Is(target error) bool { return target == plugins.ErrNotReady }
