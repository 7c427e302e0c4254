package lendcore

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nmd/nmd/internal/base/model"
)

const interval = 500 * time.Millisecond

// A process is what the kernel would count of one container.
type process struct {
	Sample
	Booking
	// These are rates.
	cores, waits, stalls float64
}

// A host is a node of 1000 MiB and 4 vcores on 4 cores.
type host struct {
	*testing.T
	Lender
	now                 time.Time
	processes           []*process
	leftOverMiB, ramMiB int64
}

var (
	capacity = model.Size(1000, 4)
	defaults = Settings{Enabled: true, Margin: 0.1, Window: 80 * time.Second, Settling: 2 * time.Second, CoresPerVCore: 1}
)

func newHost(t *testing.T) *host { return &host{T: t, now: time.Unix(1000, 0), ramMiB: 10_000} }

func (h *host) owner(bookedMiB int64, vcores int, usedMiB int64) *process {
	p := &process{Booking: Booking{Size: model.Size(bookedMiB, vcores)}}
	p.ID.Number, p.FixedBytes = int64(len(h.processes)+1), usedMiB*mib
	h.processes = append(h.processes, p)
	return p
}

func (h *host) spare(usedMiB int64, worked time.Duration) *process {
	p := h.owner(300, 1, usedMiB)
	p.IsSpare, p.CPUTime = true, worked
	return p
}

// pass takes readings for a time, and returns what they have decided.
func (h *host) pass(d time.Duration) string {
	var decided []string
	for end := h.now.Add(d); h.now.Before(end); {
		h.now = h.now.Add(interval)
		books := Books{Capacity: capacity, Bookings: map[model.ContainerID]Booking{}}
		reading := Reading{FixedBytes: h.leftOverMiB * mib}
		for _, p := range h.processes {
			p.Age += interval
			p.CPUTime += time.Duration(p.cores * float64(interval))
			p.CPUWait += time.Duration(p.waits * float64(interval))
			p.MemoryStall += time.Duration(p.stalls * float64(interval))
			books.Bookings[p.ID], reading.Samples = p.Booking, append(reading.Samples, p.Sample)
			reading.FixedBytes, reading.CacheBytes = reading.FixedBytes+p.FixedBytes, reading.CacheBytes+p.cacheBytes()
		}
		reading.HostBytes = h.ramMiB*mib - reading.FixedBytes
		decision := h.Step(h.now, defaults, books, reading)
		if decision.DropCache {
			decided = append(decided, "drop")
		}
		for _, eviction := range decision.Evictions {
			h.processes[eviction.ID.Number-1].IsEnding = true
			decided = append(decided, fmt.Sprint("evict ", eviction.ID.Number))
		}
	}
	return strings.Join(decided, ", ")
}

func (h *host) decides(d time.Duration, want string) {
	h.Helper()
	if got := h.pass(d); got != want {
		h.Fatalf("decided %q, want %q", got, want)
	}
}

// lends checks the room for further spare containers.
func (h *host) lends(memoryMiB int64, vcores int) {
	h.Helper()
	var listed []model.ContainerStatus
	var booked model.Resources
	for _, p := range h.processes {
		listed, booked = append(listed, model.ContainerStatus{ID: p.ID, Size: p.Size}), booked.Plus(p.Size)
	}
	if got := h.Bookable(h.now, capacity, listed).Beyond(booked); got != model.Size(memoryMiB, vcores) {
		h.Fatalf("lends %s, want %s", got, model.Size(memoryMiB, vcores))
	}
}

func TestUnbookedRoomIsLentWithoutAReading(t *testing.T) {
	h := newHost(t)
	h.owner(400, 1, 400)
	h.lends(600, 3)
	h.pass(time.Minute)
	h.lends(600, 4)
}

func TestBookingIsLentOnceItsContainerHasSettled(t *testing.T) {
	h := newHost(t)
	h.owner(1000, 4, 200).cores = 1
	h.pass(defaults.Settling - interval)
	h.lends(0, 0)
	h.pass(interval)
	h.lends(1000-220-100, 3)
}

func TestPeakCountsForTheWindowAndGrowthStopsLending(t *testing.T) {
	h := newHost(t)
	p := h.owner(1000, 4, 100)
	h.pass(5 * time.Second)
	p.FixedBytes = 500 * mib
	h.pass(interval)
	h.lends(0, 4)
	p.FixedBytes = 100 * mib
	h.pass(defaults.Window)
	h.lends(1000-550-100, 4)
	h.pass(defaults.Window / peakSlots)
	h.lends(1000-110-100, 4)
}

func TestPeakFromBeforeTheFirstReadingCounts(t *testing.T) {
	h := newHost(t)
	p := h.owner(1000, 4, 100)
	p.Age, p.EarlierPeakBytes, p.InactiveCacheBytes = time.Hour, 700*mib, 200*mib
	h.pass(3 * time.Second)
	h.lends(1000-550-100, 4)
}

func TestActiveCacheIsInUseAndInactiveCacheIsNot(t *testing.T) {
	h := newHost(t)
	p := h.owner(1000, 4, 100)
	p.ActiveCacheBytes, p.InactiveCacheBytes = 200*mib, 600*mib
	h.decides(3*time.Second, "")
	h.lends(1000-330-100, 4)
}

func TestWhatTheHostLacksAndEndedContainersHoldIsNotLent(t *testing.T) {
	h := newHost(t)
	h.owner(1000, 4, 100)
	h.leftOverMiB, h.ramMiB = 50, 600
	h.pass(3 * time.Second)
	h.lends(600-110-50-60, 4)
}

func TestContainerThatWaitsForACPUIsNotIdle(t *testing.T) {
	h := newHost(t)
	h.owner(100, 4, 10).cores = 2
	h.spare(10, 0).waits = 1
	h.pass(3 * time.Second)
	h.lends(1000-22-100, 1)
}

func TestContainerThatWaitsHalfTheTimeWantsTwiceWhatItGets(t *testing.T) {
	h := newHost(t)
	owner := h.owner(100, 4, 10)
	owner.cores, owner.waits = 1, 0.5
	h.pass(3 * time.Second)
	h.lends(900, 2)
}

func TestSleepersCannotOverbookANodeWithoutBound(t *testing.T) {
	h := newHost(t)
	for range 13 {
		h.spare(1, 0)
	}
	h.pass(3 * time.Second)
	h.lends(100, 3)
}

func TestEvictionLosesTheLeastWork(t *testing.T) {
	for name, c := range map[string]struct {
		ownerMiB int64
		want     string
	}{
		"half of the margin is left":   {490, ""},
		"the youngest is large enough": {505, "evict 3"},
		"two small ones lose less":     {530, "evict 4, evict 3"},
		"the large one does alone":     {700, "evict 2"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.owner(1000, 4, c.ownerMiB)
			h.spare(300, time.Minute)
			h.spare(75, time.Second)
			h.spare(75, 5*time.Second)
			h.decides(5*time.Second, c.want)
		})
	}
}

func TestSpareContainerInUnbookedRoomIsNotEvicted(t *testing.T) {
	h := newHost(t)
	h.owner(700, 1, 700)
	h.spare(300, 0)
	h.decides(5*time.Second, "")
	h.ramMiB = 990
	h.decides(interval, "evict 2")
}

func TestPressureOnAnOwnerCostsCacheThenAContainerThenTheOffer(t *testing.T) {
	h := newHost(t)
	owner := h.owner(1000, 4, 100)
	owner.stalls, owner.InactiveCacheBytes = 0.5, 300*mib
	spare := h.spare(100, 0)
	h.decides(5*time.Second, "") // Memory is free, so the cause is another.
	spare.InactiveCacheBytes, owner.InactiveCacheBytes = 200*mib, 590*mib
	h.decides(interval, "drop")
	spare.InactiveCacheBytes, owner.InactiveCacheBytes = 0, 790*mib
	h.decides(2*time.Second, "evict 2")
	h.lends(0, 4)
	h.processes = h.processes[:1]
	h.pass(lendingPause)
	h.lends(1000-110-100, 4)
}

func TestOwnerThatStallsAtItsOwnLimitEvictsNobody(t *testing.T) {
	h := newHost(t)
	owner := h.owner(800, 4, 100)
	owner.stalls, owner.InactiveCacheBytes = 0.5, 700*mib
	h.spare(100, 0).InactiveCacheBytes = 100 * mib
	h.decides(10*time.Second, "")
}

func TestStarvedContainerIsEvictedInTheEndAndASleeperIsNot(t *testing.T) {
	h := newHost(t)
	h.spare(10, 0).waits = 1
	h.spare(10, 0)
	h.decides(starvationPatience, "")
	h.decides(interval, "evict 1")
}
