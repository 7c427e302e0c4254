package node

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/core/nodecore"
	"github.com/nmd/nmd/internal/worker/node/launch"
	"github.com/nmd/nmd/internal/worker/node/store"
)

// mostRemovalsApart keeps a stream of short containers from making cgroups faster than they are removed.
const mostRemovalsApart = 8

// cleaner removes all of an ended container but its logs and its record.
type cleaner struct {
	*shared
	records   *recorder
	appFiles  *appFiles
	limiter   *limiter
	executors *executors
	// retries, and removals apart, must have returned before the executors are closed, or one could start a plugin.
	retries background
	// removalsApart counts the cgroups that are being removed while their containers go on to be reported.
	removalsApart atomic.Int32

	mu sync.Mutex
	// owed has a stand-in for each container whose clean-up has failed. The core says when to try again.
	owed map[model.ContainerID]*container
}

func (k *cleaner) cleanUp(c *container) {
	began := time.Now()
	c.cancel()
	c.markHasDirs()
	c.request.closeShimFiles()
	c.request = nil
	k.gpus.Release(c.id) // It has no process left.
	c.fetches.Wait()
	k.records.cutLogsIfAsked(c)
	var err error
	isApart := k.removeCgroupApart(c)
	if isApart {
		var deleted store.DeletedDirs
		deleted, err = removeDirs(c)
		// This task comes after the one that records the outcome, which the event below adds.
		defer c.tasks.add(deleted.Close)
	} else {
		err = k.try(c)
	}
	record := c.snapshot()
	if err == nil {
		k.release(c)
	} else {
		k.log.Error("cannot clean up after a container; retrying", "container", c.id, "error", err)
		k.limiter.pool.releaseCores(record)
	}
	if record.Exclusive {
		if err := k.limiter.retuneAll(false); err != nil {
			k.log.Error("cannot give freed cores to the other containers", "error", err)
		}
	}
	if err != nil {
		k.oweFor(c)
	}
	k.cache.Release(record.CacheKeys)
	k.latencies.phases.Observe("cleanup", time.Since(began))
	k.loop.send(nodecore.CleanUpTried{ID: c.key, Err: err, LogsIncomplete: c.snapshot().Info.LogsIncomplete})
}

// removeCgroupApart begins the own executor's clean-up in the background, and reports whether it has. An empty cgroup
// holds no room unless it has cores or an egress class, and after a crash the next start sweeps it away.
func (k *cleaner) removeCgroupApart(c *container) bool {
	record := c.snapshot()
	if c.chosen != nil || c.isSelfTest || record.Exclusive || record.Limits.Egress.Interface != "" {
		return false
	}
	count := k.removalsApart.Add(1)
	if count > mostRemovalsApart {
		k.removalsApart.Add(-1)
		return false
	}
	k.retries.start(func() {
		defer k.removalsApart.Add(-1)
		if err := k.cleanUpOwn(c); err != nil {
			k.log.Error("cannot clean up after a container; retrying", "container", c.id, "error", err)
			k.oweFor(c)
			k.loop.send(nodecore.CleanUpRecovered{ID: c.key})
		}
	})
	return true
}

// oweFor records a clean-up that has failed, and keeps what a retry needs.
func (k *cleaner) oweFor(c *container) {
	record := c.snapshot()
	record.Exclusive = false // Its cores may be another container's by the time that it is released.
	k.records.oweCleanup(store.Cleanup{App: c.app.record, Container: record})
	standIn := newContainer(c.app, record, c.currentGrant())
	standIn.chosen = c.chosen
	k.owe(standIn)
}

// release frees what a repeated Cleanup would still need: its executor, and the number of its egress class.
func (k *cleaner) release(c *container) {
	k.limiter.pool.release(c.snapshot())
	c.chosen.release()
}

// try may be repeated.
func (k *cleaner) try(c *container) error {
	var chosenErr, dirsErr error
	if c.chosen != nil {
		chosenErr = k.executors.cleanUpChosen(c)
	}
	var removing sync.WaitGroup
	removing.Go(func() {
		deleted, err := removeDirs(c)
		deleted.Close()
		dirsErr = err
	})
	ownErr := k.cleanUpOwn(c)
	removing.Wait()
	return errors.Join(chosenErr, ownErr, dirsErr)
}

func removeDirs(c *container) (store.DeletedDirs, error) {
	return c.app.record.RemoveContainerDirs(c.workDir, c.tmpDir, launch.TokensFile, launch.ScriptFile)
}

// cleanUpOwn undoes prepareOwn, or any part of it.
func (k *cleaner) cleanUpOwn(c *container) error {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.prepared = false
	if !c.owesCleanup {
		return nil
	}
	k.limiter.groups.leave(c)
	err := k.executors.own.Cleanup(context.WithoutCancel(c.ctx), k.executors.ownSpec(c, c.snapshot().Limits))
	c.owesCleanup = err != nil
	return err
}

// recoverOwed takes over the clean-ups that an earlier run had not finished.
func (k *cleaner) recoverOwed() {
	all, err := k.store.Cleanups()
	if err != nil {
		k.reportDamage(err)
	}
	for _, owed := range all {
		c := newContainer(&app{record: owed.App}, owed.Container, nil)
		k.executors.holdChosen(c)
		if c.chosen != nil {
			c.chosen.owesCleanup = true
		}
		k.limiter.pool.retake(owed.Container)
		k.owe(c)
		k.loop.send(nodecore.CleanUpRecovered{ID: c.key})
	}
}

func (k *cleaner) owe(c *container) {
	c.owesCleanup = true
	k.mu.Lock()
	defer k.mu.Unlock()
	// A crash can leave both the container's open record and that of its clean-up.
	if earlier := k.owed[c.key]; earlier != nil {
		earlier.chosen.release()
	}
	k.owed[c.key] = c
}

func (k *cleaner) retry(id model.ContainerID) {
	k.mu.Lock()
	c := k.owed[id]
	k.mu.Unlock()
	var err error
	if c != nil {
		err = k.try(c)
	}
	if c != nil && err == nil {
		err = k.appFiles.removeDirsIfEnded(c.app.record)
	}
	k.loop.send(nodecore.CleanUpRetried{ID: id, Err: err, Random: rand.Float64()}) //nolint:gosec // It is no secret.
}

func (k *cleaner) drop(e nodecore.DropCleanUp) {
	k.mu.Lock()
	c := k.owed[e.ID]
	delete(k.owed, e.ID)
	k.mu.Unlock()
	if c == nil {
		return
	}
	if e.Err == nil {
		k.log.Info("cleaned up after a container", "container", c.id)
	} else {
		k.log.Error("gave up cleaning up after a container", "container", c.id, "error", e.Err)
	}
	k.release(c)
	k.records.deleteCleanup(c.id)
}
