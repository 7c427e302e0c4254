// Package executor is the node's end of an executor plugin: it starts the process, calls it, and
// starts it again when it has died or hung.
package executor

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"runtime"
	"sync"
	"time"

	"github.com/nmd/nmd/internal/base/backoff"
)

const (
	// steadyAfter is how long a process must last for its end to count as a first failure.
	steadyAfter = 5 * time.Second
)

var restartBackoff = backoff.Policy{First: 100 * time.Millisecond, Longest: 10 * time.Second}

// Program is how to start an executor.
type Program struct {
	// Path is empty for a built-in one.
	Path string
	// SHA256 tells one version at Path from the next.
	SHA256 string
	// Dir is the executor's own.
	Dir      string
	Settings map[string]string
	// Timeout is for its start, and for each call.
	Timeout time.Duration
	// UsesOneCPU is for a program in Go that has no use for more.
	UsesOneCPU bool
}

// Client calls one executor, which it starts when first needed. It is safe for concurrent use.
type Client struct {
	Name string
	// SocketDir is this client's alone. It is emptied at every start.
	SocketDir string
	Log       *slog.Logger

	mu      sync.Mutex
	program Program
	current *instance
	// restarts counts those in a row that followed a short life.
	restarts int
	closed   bool
}

// instance is one attempt to run the program. All callers share its fate.
type instance struct {
	program Program
	// end stops its process, or its wait for one. gone is closed after that.
	end  context.CancelFunc
	gone chan struct{}
	// discarded is when it was given up. It is guarded by Client.mu.
	discarded time.Time
	// settled is closed once the fields below are set.
	settled   chan struct{}
	startedAt time.Time
	process   *process
	err       error
}

// Use sets the program. If that is a change, the process ends, and calls in progress go to the new one.
func (c *Client) Use(program Program) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reflect.DeepEqual(program, c.program) {
		return
	}
	c.program, c.restarts = program, 0
	if c.current != nil {
		c.current.end()
	}
}

// Rest ends the process until it is needed again.
func (c *Client) Rest() {
	c.mu.Lock()
	last := c.current
	c.mu.Unlock()
	if last != nil {
		last.end()
		<-last.gone
	}
}

// Close ends the process for good.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.Rest()
}

// Crash kills the process as a fault would, so that calls in progress find it dead.
func (c *Client) Crash() {
	if current, err := c.running(context.Background(), nil); err == nil {
		current.process.killGroup()
	}
}

// running returns a live process other than failed, which several callers may report at once.
func (c *Client) running(ctx context.Context, failed *instance) (*instance, error) {
	for {
		if failed != nil {
			c.discard(failed)
		}
		current, err := c.currentOrNext()
		if err != nil {
			return nil, err
		}
		select {
		case <-current.settled:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if !errors.Is(current.err, context.Canceled) {
			return current, current.err
		}
		<-current.gone // it was replaced before it could start
	}
}

func (c *Client) discard(failed *instance) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.discardLocked(failed)
}

func (c *Client) discardLocked(failed *instance) {
	if failed.discarded.IsZero() {
		failed.discarded = time.Now()
		failed.end()
	}
}

func (c *Client) currentOrNext() (*instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	last, notBefore := c.current, time.Time{}
	switch {
	case c.closed:
		return nil, errors.New("the node is stopping")
	case last == nil || !reflect.DeepEqual(last.program, c.program):
	case isClosed(last.settled) && last.err == nil && last.process.died(), !last.discarded.IsZero():
		c.discardLocked(last)
		if last.err == nil && last.discarded.Sub(last.startedAt) > steadyAfter {
			c.restarts = 0
		}
		var pause time.Duration
		if c.restarts > 0 {
			pause = restartBackoff.Pause(c.restarts, 0) // The executor is this node's alone, so it needs no jitter.
		}
		notBefore = last.discarded.Add(pause)
		c.Log.Warn("an executor stopped answering; starting it again", "executor", c.Name, "back-off", pause)
		c.restarts++
	case !isClosed(last.gone):
		return last, nil
	}
	ctx, end := context.WithCancel(context.Background())
	c.current = &instance{program: c.program, end: end, settled: make(chan struct{}), gone: make(chan struct{})}
	go c.live(ctx, c.current, last, notBefore)
	return c.current, nil
}

func (c *Client) live(ctx context.Context, i, last *instance, notBefore time.Time) {
	defer close(i.gone)
	if last != nil {
		<-last.gone
	}
	select {
	case <-time.After(time.Until(notBefore)):
	case <-ctx.Done():
	}
	// The kernel sends Pdeathsig when the thread that forked ends, so that thread is held.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	i.process, i.err = startProcess(ctx, c.Name, i.program, c.SocketDir, c.Log)
	i.startedAt = time.Now()
	if i.err != nil && ctx.Err() != nil {
		i.err = context.Canceled
	} else if i.err != nil {
		c.discard(i)
	}
	close(i.settled)
	if i.err == nil {
		<-ctx.Done()
		i.process.stop()
	}
}

func isClosed(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}
