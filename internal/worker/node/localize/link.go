package localize

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/nmd/nmd/internal/host/users"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/node/store"
)

// Request is one container's resources.
type Request struct {
	App store.App
	// Reader's rights read the local paths for which IsNamed holds. The container's user reads every other source.
	Reader    users.Account
	IsNamed   func(path string) bool
	Resources []Resource
	// LocalRoot is the local dir that gets new copies.
	LocalRoot, WorkDir string
	MaxBytes           int64
	FileSystems        config.FileSystems
	// Tokens, a token file's contents, are for Hadoop's client.
	Tokens   []byte
	IsMaster bool
	// Replace lets a link take the place of an older one.
	Replace bool

	clients *clientPool
}

// Keys returns the names under which the cache knows an application's resources.
func Keys(app store.App, resources []Resource) (keys []string) {
	for _, resource := range resources {
		keys = append(keys, keyOf(app, resource.Source))
		if resource.Source.isInHDFS() {
			keys = append(keys, keyOf(app, resource.Source.viaHadoop()))
		}
	}
	return keys
}

func keyOf(app store.App, s Source) string {
	var sharers string
	if !s.isShared() {
		sharers = fmt.Sprint(app.SubmitterUID, ":", app.RunAs.UID, ":", app.Submitter)
	}
	if s.Visibility == Application {
		sharers += ":" + app.ID
	}
	if s.ViaHadoop {
		sharers += fmt.Sprint(":hadoop:", s.Visibility)
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %t %q", sharers, s.Path, s.URL,
		s.ModifiedMillis, s.Unpack, s.Pattern)))
}

// place returns the directory for copies of a source, and whose they are.
func (o Request) place(s Source) (string, users.Account) {
	app := o.App
	app.LocalRoots = []string{o.LocalRoot}
	userDir := app.UserDirs()[0]
	switch {
	case s.isShared():
		// The daemon's own, so that no user can change what another will run.
		return filepath.Join(o.LocalRoot, "filecache"), users.Account{}
	case s.Visibility != Application:
		return filepath.Join(userDir, "filecache"), o.App.RunAs
	default:
		return filepath.Join(userDir, "appcache", o.App.ID, "filecache"), o.App.RunAs
	}
}

// Link makes each resource appear in the work directory under its name. Their keys must be held.
func (c *Cache) Link(ctx context.Context, o Request) error {
	return c.each(ctx, o, func(resource Resource, copied string) error {
		return o.App.RunAs.Do(func() error { return o.link(resource, copied) })
	})
}

// Fetch is Link without the links.
func (c *Cache) Fetch(ctx context.Context, o Request) error {
	return c.each(ctx, o, func(Resource, string) error { return nil })
}

func (c *Cache) each(ctx context.Context, o Request, use func(_ Resource, copied string) error) error {
	if len(o.Resources) == 0 {
		return nil
	}
	if err := o.checkSparkStaging(); err != nil {
		return err
	}
	o.clients = c.clients.join(o)
	defer o.clients.release()
	// Wildcards come last, since their entries give way to a resource of the same name.
	for _, wildcards := range []bool{false, true} {
		for _, resource := range o.Resources {
			if resource.isWildcard() != wildcards {
				continue
			}
			copied, err := c.getAnyhow(ctx, o, resource.Source)
			if err == nil {
				err = use(resource, copied)
			}
			if err != nil {
				return fmt.Errorf("cannot localize %s%s: %w", resource.Source, o.whyNotReader(resource.Source), err)
			}
		}
	}
	return nil
}

// readerOf never has root fetch a URL for a container that is not root, since a local server may trust its uid.
func (o Request) readerOf(s Source) users.Account {
	if o.Reader.UID == o.App.RunAs.UID || s.URL == "" && o.IsNamed(s.Path) {
		return o.Reader
	}
	return o.App.RunAs
}

func (o Request) whyNotReader(s Source) string {
	if s.URL != "" || o.readerOf(s).UID == o.Reader.UID {
		return ""
	}
	return fmt.Sprintf(" as %s, since %s's submission does not name it", o.App.RunAs.Name, o.Reader.Name)
}

// isWildcard is true of a name such as libjars/*, under which MapReduce sends the directory of -libjars.
func (r Resource) isWildcard() bool { return filepath.Base(r.Name) == "*" }

func (o Request) link(r Resource, copied string) error {
	if r.isWildcard() {
		return o.linkEntries(copied)
	}
	err := os.MkdirAll(filepath.Dir(filepath.Join(o.WorkDir, r.Name)), privateModes.dir)
	if err == nil {
		err = o.symlink(copied, r.Name)
	}
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("the work directory already has a %q", r.Name)
	}
	return err
}

// linkEntries puts the links at the top of the work directory, as Hadoop does, whatever precedes the star.
func (o Request) linkEntries(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, syscall.ENOTDIR) {
		return errors.New("its name ends in *, so it must be a directory or an archive")
	}
	for _, entry := range entries {
		if slices.ContainsFunc(o.Resources, func(r Resource) bool { return r.Name == entry.Name() }) {
			continue
		}
		err := o.symlink(filepath.Join(dir, entry.Name()), entry.Name())
		if err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	return err
}

func (o Request) symlink(target, name string) error {
	link := filepath.Join(o.WorkDir, name)
	if o.Replace {
		if info, err := os.Lstat(link); err == nil && info.Mode().Type() == os.ModeSymlink {
			_ = os.Remove(link) // If it stays, the next call fails.
		}
	}
	return os.Symlink(target, link)
}
