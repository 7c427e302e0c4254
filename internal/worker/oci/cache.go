package oci

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// In the cache's directory, images/KEY holds recordFile and rootDir. bundles/ID holds a link to the
// root that a container uses, which keeps that image. What is being made or removed is in scratch.
const (
	recordFile = "image.json"
	rootDir    = "root"
	imageLink  = "image"
)

// record is kept with an unpacked image. Its file's time is that of the last use.
type record struct {
	Bytes int64 `json:"bytes"`
	// Env is for the release before, which reads it after a rollback.
	Env []string `json:"env"`
	// TopEntries is how many names the image has in its root.
	TopEntries int `json:"top_entries,omitempty"`
}

// cache keeps unpacked images. Those that no container uses go, oldest first, once it is over its size.
type cache struct {
	dir      string
	maxBytes int64

	// mu is held to add or remove an image or a link.
	mu sync.Mutex
	// unpacking has an entry for each key in progress.
	unpacking map[string]*unpacking
}

type unpacking struct {
	progress
	done chan struct{}
}

// progressOf says how far an image is, whichever container it is being unpacked for.
func (c *cache) progressOf(key string) *progress {
	c.mu.Lock()
	defer c.mu.Unlock()
	if u := c.unpacking[key]; u != nil {
		return &u.progress
	}
	return &progress{}
}

func newCache(dir string, maxBytes int64) *cache {
	c := &cache{dir: dir, maxBytes: maxBytes, unpacking: map[string]*unpacking{}}
	unfinished, _ := os.ReadDir(c.path("scratch"))
	go func() {
		for _, entry := range unfinished {
			_ = os.RemoveAll(c.path("scratch", entry.Name()))
		}
	}()
	return c
}

func (c *cache) path(below ...string) string { return filepath.Join(c.dir, filepath.Join(below...)) }

func (c *cache) bundle(container string) string { return c.path("bundles", container) }

func (c *cache) scratch() (string, error) {
	if err := os.MkdirAll(c.path("scratch"), 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(c.path("scratch"), "")
}

// provide links a container's bundle to an image, which is unpacked unless it has been.
func (c *cache) provide(ctx context.Context, container string, image source) error {
	for {
		c.mu.Lock()
		err := c.use(container, image.key)
		if !errors.Is(err, fs.ErrNotExist) {
			c.mu.Unlock()
			return err
		}
		other := c.unpacking[image.key]
		if other == nil {
			c.unpacking[image.key] = &unpacking{done: make(chan struct{})}
			c.mu.Unlock()
			return c.unpackFor(ctx, container, image)
		}
		c.mu.Unlock()
		select {
		case <-other.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *cache) unpackFor(ctx context.Context, container string, image source) error {
	var r record
	draft, err := c.scratch()
	defer os.RemoveAll(draft)
	if err == nil {
		err = os.Mkdir(filepath.Join(draft, rootDir), 0o755)
	}
	if err == nil {
		r.Env = image.config.Config.Env
		r.Bytes, err = image.unpack(ctx, filepath.Join(draft, rootDir), c.maxBytes, c.progressOf(image.key))
	}
	if err == nil {
		var top []fs.DirEntry
		top, err = os.ReadDir(filepath.Join(draft, rootDir))
		r.TopEntries = len(top)
	}
	if err == nil {
		err = errors.Join(writeJSON(filepath.Join(draft, recordFile), r), flush(draft),
			os.MkdirAll(c.path("images"), 0o700))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.unpacking[image.key].done)
	delete(c.unpacking, image.key)
	if err == nil {
		// What is left of a copy that has lost files is in the way.
		err = c.discard(image.key)
	}
	if err == nil {
		err = os.Rename(draft, c.path("images", image.key))
	}
	if err != nil {
		return err
	}
	defer c.evict()
	return c.use(container, image.key)
}

// flush keeps a power failure from leaving an image whose files are empty.
func flush(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Syncfs(int(file.Fd()))
}

func (c *cache) use(container, key string) error {
	var r record
	file, link := c.path("images", key, recordFile), filepath.Join(c.bundle(container), imageLink)
	// An image whose record is damaged, or whose files have been deleted, is unpacked again.
	if err := readJSON(file, &r); err != nil {
		return errors.Join(fs.ErrNotExist, err)
	}
	if top, err := os.ReadDir(c.path("images", key, rootDir)); err != nil || len(top) < r.TopEntries {
		return errors.Join(fs.ErrNotExist, err)
	}
	_ = os.Remove(link)
	return errors.Join(os.Chtimes(file, time.Time{}, time.Now()), os.MkdirAll(c.bundle(container), 0o700),
		os.Symlink(filepath.Join("../../images", key, rootDir), link))
}

func (c *cache) release(container string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.evict()
	return os.RemoveAll(c.bundle(container))
}

func (c *cache) evict() {
	type kept struct {
		record
		key  string
		used time.Time
	}
	var images []kept
	var total int64
	entries, _ := os.ReadDir(c.path("images"))
	for _, entry := range entries {
		image, file := kept{key: entry.Name()}, c.path("images", entry.Name(), recordFile)
		if info, err := os.Stat(file); err == nil && readJSON(file, &image.record) == nil {
			image.used = info.ModTime()
		}
		images, total = append(images, image), total+image.Bytes
	}
	if total <= c.maxBytes {
		return
	}
	defer c.dropStaleTags()
	inUse := map[string]bool{}
	entries, _ = os.ReadDir(c.path("bundles"))
	for _, entry := range entries {
		root, _ := os.Readlink(filepath.Join(c.bundle(entry.Name()), imageLink))
		inUse[filepath.Base(filepath.Dir(root))] = true
	}
	slices.SortFunc(images, func(a, b kept) int { return a.used.Compare(b.used) })
	for _, image := range images {
		if total <= c.maxBytes || inUse[image.key] {
			continue
		}
		if err := c.discard(image.key); err == nil {
			total -= image.Bytes
		}
	}
}

// discard takes an image out of the cache, if it is there, and deletes it in the background.
func (c *cache) discard(key string) error {
	if _, err := os.Lstat(c.path("images", key)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	bin, err := c.scratch()
	if err != nil {
		return err
	}
	err = os.Rename(c.path("images", key), filepath.Join(bin, key))
	go os.RemoveAll(bin)
	return err
}

func writeJSON(path string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func readJSON(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
