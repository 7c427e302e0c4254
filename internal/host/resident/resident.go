// Package resident keeps a long-lived process small, by giving back the memory that only its start or a burst of work
// has needed.
package resident

import (
	"runtime/debug"
	"sync"
	"time"

	"github.com/nmd/nmd/internal/host/unmap"
)

const (
	// quiet is how long work must have paused. It keeps a collection out of the way of launches.
	quiet = time.Second
	// burst is how much work is worth a collection.
	burst = 16
)

// The state is the process's, as its memory is.
var process struct {
	sync.Mutex
	// timer is nil until Settle.
	timer *time.Timer
	work  int
}

// Settle says that the process has started. Soon after, and after each burst of work, it collects its garbage and
// unmaps the pages of its binary. The first launch of the next burst brings those back, for about a millisecond.
func Settle() {
	process.Lock()
	defer process.Unlock()
	process.work = burst
	process.timer = time.AfterFunc(quiet, func() {
		process.Lock()
		process.work = 0
		process.Unlock()
		debug.FreeOSMemory()
		unmap.Binary()
	})
}

// NoteWork counts the start or the end of a container. It does nothing in a process that has not called Settle.
func NoteWork() {
	process.Lock()
	defer process.Unlock()
	process.work++
	if process.timer != nil && process.work >= burst {
		process.timer.Reset(quiet)
	}
}
