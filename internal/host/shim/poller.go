package shim

import (
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// burst is how many starts of containers are worth a rest.
const burst = 16

// poller waits, on one thread, for all that the shim reads. Each handler gets a goroutine of its own, so one that is
// stuck on a disk holds up no other.
type poller struct {
	epoll int
	// work counts the containers that have been started since the last rest.
	work atomic.Int32

	mu       sync.Mutex
	handlers map[int32]func()
	lastKey  int32
}

// watch is one descriptor. Its key is not its number, which can be another's by the time that an event is handled.
type watch struct {
	poller *poller
	fd     int
	key    int32
}

func newPoller() (*poller, error) {
	epoll, err := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	return &poller{epoll: epoll, handlers: map[int32]func(){}}, err
}

// watch calls handle once when there is something to read, and once more after each call of again.
func (p *poller) watch(fd int, handle func(watch)) (watch, error) {
	p.mu.Lock()
	p.lastKey++
	w := watch{p, fd, p.lastKey}
	p.handlers[w.key] = func() { handle(w) }
	p.mu.Unlock()
	if err := w.control(syscall.EPOLL_CTL_ADD); err != nil {
		return w, failure{"watch a descriptor", err}
	}
	return w, nil
}

func (w watch) control(operation int) error {
	event := syscall.EpollEvent{Events: syscall.EPOLLIN | syscall.EPOLLONESHOT, Fd: w.key}
	return syscall.EpollCtl(w.poller.epoll, operation, w.fd, &event)
}

// again cannot fail while the descriptor is open.
func (w watch) again() { _ = w.control(syscall.EPOLL_CTL_MOD) }

// remove lets the descriptor be watched anew.
func (w watch) remove() {
	w.forget()
	_ = w.control(syscall.EPOLL_CTL_DEL) // It cannot fail while the descriptor is open.
}

// forget is for a descriptor that is being closed. Its handler may still be called once. The zero value does nothing.
func (w watch) forget() {
	if w.poller == nil {
		return
	}
	w.poller.mu.Lock()
	defer w.poller.mu.Unlock()
	delete(w.poller.handlers, w.key)
}

func (p *poller) noteWork() { p.work.Add(1) }

// run calls rest at the first quiet second after its start, and after each burst of work.
func (p *poller) run(rest func()) {
	const forever, quietMilliseconds = ^uintptr(0), 1000
	var events [16]syscall.EpollEvent
	p.work.Add(burst)
	for {
		patience := forever
		if p.work.Load() >= burst {
			patience = quietMilliseconds
		}
		count, errno := blockingCall(syscall.SYS_EPOLL_PWAIT,
			uintptr(p.epoll), uintptr(unsafe.Pointer(&events)), uintptr(len(events)), patience)
		if count == 0 && errno == 0 {
			p.work.Store(0)
			rest()
		}
		p.mu.Lock()
		for _, event := range events[:max(count, 0)] {
			if handle := p.handlers[event.Fd]; handle != nil {
				go handle()
			}
		}
		p.mu.Unlock()
		runtime.Gosched() // The handlers start at once on this thread, and need not wait for another to wake.
	}
}
