package agent

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/nmd/nmd/internal/base/awake"
	"github.com/nmd/nmd/internal/core/agentcore"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/launchenv"
)

const (
	sampleInterval = time.Second
	// trialTimeout is far more than a busy node needs, and far less than an action's default timeout.
	trialTimeout = time.Minute
)

// checkError is a component's check that has failed.
type checkError struct {
	component string
	cause     error
}

func (e *checkError) Error() string {
	return fmt.Sprintf("the check of %s failed: %v", e.component, e.cause)
}

// gate watches the node, and then judges its health, its throttling, a trial container and its components.
func (a *Agent) gate(ctx context.Context, attempt agentcore.Attempt, output io.Writer) error {
	m := attempt.Manifest
	var periods, throttled uint64
	before := a.node.UsageByContainer()
	// Samples along the way count the containers that end before the watch does.
	for start := time.Now(); ; {
		if status := a.node.Status(); !status.Healthy {
			return fmt.Errorf("the node is unhealthy: %s", status.HealthReport)
		}
		left := time.Duration(m.Watch) - a.clock.Since(start)
		if left <= 0 {
			break
		}
		if err := pause(ctx, min(sampleInterval, left)); err != nil {
			return err
		}
		now := a.node.UsageByContainer()
		for id, usage := range now {
			earlier := before[id]
			if usage.Periods >= earlier.Periods && usage.ThrottledPeriods >= earlier.ThrottledPeriods {
				periods += usage.Periods - earlier.Periods
				throttled += usage.ThrottledPeriods - earlier.ThrottledPeriods
			}
		}
		before = now
	}
	fmt.Fprintln(output, "the node is healthy")
	if m.MaxThrottled != nil {
		percent := 100 * float64(throttled) / float64(max(periods, 1))
		switch {
		case percent > *m.MaxThrottled:
			return fmt.Errorf("containers were throttled in %.1f%% of %d CPU periods, and the ceiling is %g%%",
				percent, periods, *m.MaxThrottled)
		case periods == 0:
			fmt.Fprintln(output, "no container ran under a CPU quota, so throttling was not put to the test")
		default:
			fmt.Fprintf(output, "containers were throttled in %.1f%% of %d CPU periods\n", percent, periods)
		}
	}
	if err := a.tryJob(ctx); err != nil {
		return err
	}
	fmt.Fprintln(output, "a trial container ran")
	for _, check := range m.Checks {
		if err := a.runScript(ctx, attempt.ID+" "+check.Component, check, nil, output); err != nil {
			return &checkError{check.Component, err}
		}
	}
	return nil
}

// tryJob fails on a node that is healthy, but on which no job could run.
func (a *Agent) tryJob(ctx context.Context) error {
	if err := a.checkRoom(); err != nil {
		return err
	}
	ctx, cancel := awake.WithTimeoutCause(ctx, trialTimeout, fmt.Errorf("it had not ended after %s", trialTimeout))
	defer cancel()
	if err := a.node.RunTrial(ctx); err != nil {
		return fmt.Errorf("a trial container failed: %w", err)
	}
	return nil
}

// checkRoom judges only a size that rollouts have set. A node that its own files make tiny can still be upgraded.
func (a *Agent) checkRoom() error {
	set := a.Settings.Values()
	if set[config.NodeMemoryMiB.Name]+set[config.ReservedMemoryMiB.Name]+set[config.MemoryCeilingMiB.Name] == "" {
		return nil
	}
	conf, _ := a.node.Configuration()
	offered, step := config.NodeMemoryMiB.In(conf), config.MinMemoryMiB.In(conf)
	if ceiling := config.MemoryCeilingMiB.In(conf); ceiling > 0 {
		offered = min(offered, ceiling)
	}
	master := (launchenv.MasterMemoryMiB + step - 1) / step * step
	if offered < master+step {
		return fmt.Errorf("the node offers %d MiB, and the smallest job needs %d: %d for its master and %d for a task",
			offered, master+step, master, step)
	}
	return nil
}
