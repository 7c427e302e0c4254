package node

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nmd/nmd/internal/core/nodecore"
	"github.com/nmd/nmd/internal/worker/config"
)

// stopTimeout bounds the wait for processes that cannot be killed.
const stopTimeout = 20 * time.Second

// Leave prepares for the process to exit with its containers running, unless the configuration says
// to end them. It is no more than a kill of which the RM is told, so the process must exit after it.
// A node that has no work, and none on its way, stops altogether.
func (n *Node) Leave() error {
	if conf := n.config(); !config.Recovery.In(conf) || !config.Supervised.In(conf) {
		return n.Stop()
	}
	// A master whose call is not answered repeats it, and one that is refused does not.
	n.stopServing()
	n.servers.Wait()
	n.loop.send(nodecore.Leaving{})
	n.stopReporting()
	n.reporting.Wait()
	n.reporter.lastHeartbeat()
	if !ask(n.loop, (*nodecore.Node).HasWork) {
		return n.Stop()
	}
	running := n.loop.unfinished()
	for _, c := range running {
		n.records.saveHistory(c)
	}
	n.log.Info("leaving containers running for the next start", "containers", len(running))
	return nil
}

// Stop ends every container, tells the RM, and removes the node's cgroups and work directories.
func (n *Node) Stop() error {
	patience := stopTimeout + ask(n.loop, (*nodecore.Node).LongestGrace)
	closed, idle := n.loop.shutDown(), make(chan struct{})
	go func() {
		<-closed
		n.cache.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(patience):
		n.log.Error("some containers did not end; the next start will try again")
	}
	n.uploads.close()
	n.stopReporting()
	n.reporting.Wait()
	n.reporter.lastHeartbeat()
	n.reporter.unregister()
	n.stopServing()
	n.servers.Wait()
	n.logs.logWatch.close()
	n.link.web.Close()
	return n.tearDown(true)
}

// tearDown undoes setUp, or any part of it.
func (n *Node) tearDown(removeCgroups bool) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	n.uploads.close()
	n.cleaner.retries.close()
	if removeCgroups {
		n.services.hosted.close()
	}
	var exits sync.WaitGroup
	if n.executors.own != nil {
		exits.Go(n.executors.own.Close)
		exits.Go(n.executors.registry.Close)
	}
	if n.store != nil {
		n.shims().Close()
	}
	n.closeNamespaces()
	exits.Wait()
	if n.dismissGuard != nil {
		n.dismissGuard() // it may share a cgroup that is about to be removed
	}
	if n.limiter.tree != nil && removeCgroups {
		if err = n.limiter.tree.Release(ctx); err == nil {
			err = n.store.ForgetTree()
		}
	}
	if n.store != nil {
		err = errors.Join(err, n.store.Close())
	}
	return err
}
