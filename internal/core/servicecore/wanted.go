package servicecore

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nmd/nmd/internal/base/lazy"
	"github.com/nmd/nmd/internal/base/model"
)

const (
	// MaxCount bounds what the master has to keep in its small memory.
	MaxCount = 10_000
	// MaxLaunchBytes bounds a version, since the RM writes all of them whenever the service's record changes.
	MaxLaunchBytes = 128 << 10
	// keptVersions is the length of the history. The stable version is kept besides.
	keptVersions = 10
	maxHostBytes = 255
)

var namePattern = lazy.Regexp(`^[a-z0-9][a-z0-9_.-]{0,62}$`)

// CheckName refuses a name that would need escaping in a path or a label.
func CheckName(name string) error {
	if !namePattern().MatchString(name) {
		return fmt.Errorf("%.100q cannot be a service's name, which has up to 63 of a-z, 0-9, '-', '_' and '.', "+
			"and starts with a letter or a digit", name)
	}
	return nil
}

// Wanted is what a service's owner has asked for. The RM stores it and sends it to the master, so fields may be added
// and never changed. A value never changes once it is made.
type Wanted struct {
	Count  int    `json:"count"`
	Policy Policy `json:"policy"`
	// Queue and Priority are as they were last asked for.
	Queue    string `json:"queue"`
	Priority *int32 `json:"priority,omitempty"`
	// Versions has the newest last, and is never empty.
	Versions []Version `json:"versions"`
	// Final is the master's ledger, once the service has been stopped and its notes have gone.
	Final *Ledger `json:"final,omitempty"`
	// Homes has the hosts of instances' volumes, by index, as they were when a service of this name was last stopped.
	Homes map[int]string `json:"homes,omitempty"`
}

// Policy says how instances are placed and replaced. A change to it restarts none.
type Policy struct {
	// Spread puts each new instance on a host that has the fewest, and with AcrossRacks in such a rack.
	Spread      bool `json:"spread"`
	AcrossRacks bool `json:"across_racks,omitempty"`
	// Parallel is how many instances an update replaces at once.
	Parallel int `json:"parallel"`
	// An instance has Timeout to become healthy and stay so for Settle.
	Settle  time.Duration `json:"settle_ns"`
	Timeout time.Duration `json:"timeout_ns"`
	// StopDelay is how long an instance with ports goes on serving once it is no longer listed as healthy.
	StopDelay time.Duration `json:"stop_delay_ns"`
}

// scope is empty if instances are not spread.
func (p Policy) scope() model.Scope {
	switch {
	case !p.Spread:
		return ""
	case p.AcrossRacks:
		return model.InRack
	}
	return model.OnNode
}

// DefaultPolicy is that of a file which says nothing of it.
var DefaultPolicy = Policy{
	Spread: true, Parallel: 1, Settle: 3 * time.Second, Timeout: time.Minute, StopDelay: 2 * time.Second,
}

// Template is what each instance runs.
type Template struct {
	MemoryMiB int64 `json:"memory_mb"`
	VCores    int   `json:"vcores"`
	// Optional is what it has besides those.
	Optional model.Quantities `json:"resources,omitempty"`
	// Launch is an encoded launch context. The core does not read it, and the next four fields say what it must know.
	Launch       []byte         `json:"launch,omitempty"`
	Needs        model.Features `json:"needs,omitempty"`
	HasPort      bool           `json:"has_port,omitempty"`
	HasFixedPort bool           `json:"has_fixed_port,omitempty"`
	HasVolume    bool           `json:"has_volume,omitempty"`
	// NamedPaths are those on a node that its owner has named in Launch, in the driver's format.
	NamedPaths []byte `json:"named_paths,omitempty"`
	// Settings describes it to people, by the keys of the file. It has no variable's value.
	Settings map[string]string `json:"settings,omitempty"`
}

func (t *Template) size() model.Resources { return model.Size(t.MemoryMiB, t.VCores).With(t.Optional) }

func (t *Template) equal(other *Template) bool {
	return t.size() == other.size() && bytes.Equal(t.Launch, other.Launch)
}

// canOverlap reports whether two copies are known to get on with each other on one host. One that names no port may
// listen on any, or be meant to run alone.
func (t *Template) canOverlap() bool { return t.HasPort && !t.HasFixedPort && !t.HasVolume }

// The causes of a Version.
const (
	ByApply    = "apply"
	ByRestart  = "restart"
	ByRollback = "rollback"
)

// Version is one entry in the history of updates. They count from 1.
type Version struct {
	Number int `json:"number"`
	// Origin is the earlier version that this one returns to, or else its own number. Instances of versions with the
	// same origin need no replacing.
	Origin int       `json:"origin"`
	Cause  string    `json:"cause"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	Template
}

func (w *Wanted) newest() *Version { return &w.Versions[len(w.Versions)-1] }

// Version returns nil for one that is not kept.
func (w *Wanted) Version(number int) *Version {
	i := slices.IndexFunc(w.Versions, func(v Version) bool { return v.Number == number })
	if i < 0 {
		return nil
	}
	return &w.Versions[i]
}

// Target returns the version that all instances are to run: the newest, or the stable one if the newest has failed.
func (w *Wanted) Target(ledger Ledger) *Version {
	if stable := w.Version(ledger.Stable); stable != nil && ledger.Result(w.newest().Number).State == Failed {
		return stable
	}
	return w.newest()
}

// Stopped returns what is worth keeping of a service that has been stopped. Launch contexts may hold secrets.
func (w *Wanted) Stopped(notes map[int32][]byte) *Wanted {
	stopped, ledger := *w, ReadLedger(notes)
	stopped.Final, stopped.Versions, stopped.Homes = &ledger, slices.Clone(w.Versions), nil
	if w.Target(ledger).HasVolume {
		stopped.Homes = map[int]string{}
		maps.Copy(stopped.Homes, w.Homes)
		for key, value := range notes {
			if note, _ := readInstance(key, value); note.Home != "" && len(note.Home) <= maxHostBytes {
				stopped.Homes[int(key)] = note.Home
			}
		}
	}
	for i := range stopped.Versions {
		stopped.Versions[i].Launch, stopped.Versions[i].NamedPaths = nil, nil
	}
	return &stopped
}

func (p Policy) check() error {
	switch {
	case p.Parallel < 1:
		return fmt.Errorf("an update's parallel is %d, but must be at least 1", p.Parallel)
	case p.Settle < 0 || p.StopDelay < 0:
		return errors.New("an update's settle and stop-delay cannot be negative")
	case p.Timeout <= p.Settle:
		return fmt.Errorf("an update's timeout is %s, but must be longer than its settle, %s", p.Timeout, p.Settle)
	}
	return nil
}

func checkCount(count int) error {
	if count < 0 || count > MaxCount {
		return fmt.Errorf("the count is %d, but must be from 0 to %d", count, MaxCount)
	}
	return nil
}
