package localize

import (
	"context"
	"crypto/rand"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/nmd/nmd/internal/worker/node/store"
)

// fetch finds a current copy of a source: the latest one if that is still good, or else a new one.
type fetch struct {
	// draft is the new copy, should one be needed.
	draft *entry
	// apps get the result. It is guarded by Cache.mu.
	apps   map[string]bool
	cancel context.CancelFunc
	// done is closed once result or err is set.
	done   chan struct{}
	result *entry
	err    error
}

// get returns the path of a source's copy.
func (c *Cache) get(ctx context.Context, o Request, source Source) (string, error) {
	for isRetry := false; ; isRetry = true {
		e, err := c.entryFor(ctx, o, source)
		if err != nil {
			return "", err
		}
		path, err := e.locate(source)
		if err == nil || isRetry {
			return path, err
		}
		c.mu.Lock()
		c.evict(e)
		c.mu.Unlock()
	}
}

// locate returns the copy's path if that is still there. Its owner or an operator can delete it, and a disk can fail.
func (e *entry) locate(source Source) (string, error) {
	path := filepath.Join(e.Dir, filepath.Base(source.Path))
	return path, e.Owner.Do(func() error {
		_, err := os.Lstat(path)
		return err
	})
}

func (e *entry) isWhole(source Source) bool {
	_, err := e.locate(source)
	return err == nil && countFiles(e.CacheEntry, modesOf(source)) >= e.Files
}

// entryFor returns the copy that an application has already got, or one that was current after it asked.
func (c *Cache) entryFor(ctx context.Context, o Request, source Source) (*entry, error) {
	// Another application's fetch may have read the source before this one's user changed it. So that
	// one is waited out, and any fetch that follows it began late enough.
	for mayJoin := source.isImmutable(); ; mayJoin = true {
		e, f, joined := c.find(o, source, mayJoin)
		if e != nil {
			return e, nil
		}
		select {
		case <-f.done:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if joined {
			return f.result, f.err
		}
	}
}

// find returns the application's copy, or else a fetch to wait for and whether its result is the application's.
func (c *Cache) find(o Request, source Source, mayJoin bool) (_ *entry, _ *fetch, joined bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key, app := keyOf(o.App, source), o.App.ID
	for _, e := range c.entries[key] {
		if e.givenTo[app] {
			return e, nil, false
		}
	}
	f := c.joinable[key]
	if f == nil {
		f, mayJoin = c.startFetch(key, o, source), true
	}
	if mayJoin {
		f.apps[app] = true
	}
	return nil, f, f.apps[app]
}

func (c *Cache) startFetch(key string, o Request, source Source) *fetch {
	parent, owner := o.place(source)
	record := store.CacheEntry{Key: key, Dir: filepath.Join(parent, rand.Text()), Owner: owner, BootID: c.bootID}
	draft := &entry{CacheEntry: record, givenTo: map[string]bool{}}
	if source.Visibility == Application {
		draft.app = o.App.ID
	}
	ctx, cancel := context.WithCancel(context.Background())
	f := &fetch{draft: draft, apps: map[string]bool{}, cancel: cancel, done: make(chan struct{})}
	c.joinable[key], c.unfinished[f] = f, true
	r := request{
		Reader: o.readerOf(source), Source: source, MaxBytes: o.MaxBytes, Submitter: o.App.Submitter,
		FileSystems: o.FileSystems,
	}
	latest := c.latest(key)
	o.clients.hold()
	c.background.Go(func() {
		defer cancel()
		defer o.clients.release()
		f.result, f.err = c.refresh(ctx, r, o.clients, latest, draft)
		c.finish(f)
	})
	return f
}

// refresh returns latest, which may be nil, if it is whole and current. Otherwise it fills and returns draft.
func (c *Cache) refresh(ctx context.Context, r request, clients *clientPool, latest, draft *entry) (*entry, error) {
	if latest != nil && latest.isWhole(r.Source) {
		if r.Source.isImmutable() {
			return latest, nil
		}
		r.Known = latest.Version
	}
	if err := c.save(draft); err != nil {
		return nil, err
	}
	err := clients.lend(ctx, r, func(hadoop *os.File) (err error) {
		draft.Version, draft.Bytes, err = runHelper(ctx, r, hadoop, draft.Owner, draft.Dir)
		return err
	})
	if err != nil {
		return nil, err
	}
	if r.knows(draft.Version) {
		return latest, nil
	}
	if draft.app == "" {
		draft.Files = countFiles(draft.CacheEntry, modesOf(r.Source))
	}
	draft.FetchedAt = time.Now()
	return draft, c.save(draft)
}

func (c *Cache) save(e *entry) error {
	if e.app != "" {
		return nil
	}
	return c.store.SaveCacheEntry(e.CacheEntry)
}

// finish gives a fetch's result to its applications, and deletes a draft that has not become an entry.
func (c *Cache) finish(f *fetch) {
	key, keepsDraft := f.draft.Key, false
	c.mu.Lock()
	isWanted := c.joinable[key] == f
	if isWanted {
		delete(c.joinable, key)
	}
	if isWanted && f.err == nil {
		keepsDraft = f.result == f.draft
		if keepsDraft {
			c.entries[key] = append(c.entries[key], f.draft)
		}
		maps.Copy(f.result.givenTo, f.apps)
		c.trim()
	}
	c.mu.Unlock()
	if !keepsDraft {
		c.deleteFiles(f.draft)
	}
	c.mu.Lock()
	delete(c.unfinished, f)
	c.mu.Unlock()
	close(f.done)
}
