package lendcore

import (
	"slices"
	"time"
)

const (
	// peakSlots divide the window. A peak counts for the whole window, and for at most one slot more.
	peakSlots = 8
	// growthDivisor is the part of its booking by which a container's memory must grow for it to settle anew.
	growthDivisor = 20
	// cpuMemory is the time over which the use of CPU is averaged. The kernel gives it back at once, so peaks cost the
	// owner nothing.
	cpuMemory = 3 * time.Second
	// leastInterval keeps two samples in quick succession from making a rate.
	leastInterval = 200 * time.Millisecond
	// A container that waits for a CPU so much of the time, and gets so little of its vcores, is starved.
	starvedWait, starvedUse = 0.9, 0.05
)

// track is what is known of one run of a container's command. Its times are ages.
type track struct {
	Sample
	Booking
	// rated is the sample up to which the rates below are known.
	rated   Sample
	hasRate bool
	// vcores is what it would have used if it had not waited.
	vcores     float64
	stallShare float64
	hasRefault bool
	// fedAt is when it was last not starved.
	fedAt time.Duration

	// peaks has the highest working set in each slot, the latest first. slotAt is when that one began.
	peaks  [peakSlots + 1]int64
	slotAt time.Duration
	// grewAt is when it started, was resized, or passed grewTo by a step.
	grewAt time.Duration
	grewTo int64
}

// follow adds a sample to a track, which is nil for a container that is new.
func follow(t *track, sample Sample, booking Booking, settings Settings) *track {
	workingSet := sample.FixedBytes + sample.ActiveCacheBytes
	if t == nil || sample.Age < t.Age || sample.CPUTime < t.CPUTime {
		t = &track{Booking: booking, rated: sample, fedAt: sample.Age, slotAt: sample.Age, grewTo: workingSet}
		t.peaks[0] = sample.EarlierPeakBytes - sample.InactiveCacheBytes
	}
	if booking.Size != t.Size || workingSet > t.grewTo+booking.Size.MemoryMiB()*mib/growthDivisor {
		t.grewAt, t.grewTo = sample.Age, workingSet
	}
	t.Sample, t.Booking = sample, booking
	t.notePeak(workingSet, settings.Window/peakSlots)
	t.hasRefault = sample.Refaults > t.rated.Refaults
	if sample.Age-t.rated.Age >= leastInterval {
		t.noteRates(settings.CoresPerVCore)
	}
	return t
}

func (t *track) notePeak(workingSet int64, slot time.Duration) {
	for range t.peaks {
		if t.Age-t.slotAt < slot {
			break
		}
		copy(t.peaks[1:], t.peaks[:])
		t.peaks[0], t.slotAt = 0, t.slotAt+slot
	}
	t.peaks[0] = max(t.peaks[0], workingSet)
	t.grewTo = min(t.grewTo, slices.Max(t.peaks[:]))
}

func (t *track) noteRates(coresPerVCore float64) {
	interval := float64(t.Age - t.rated.Age)
	used := float64(t.CPUTime-t.rated.CPUTime) / interval / coresPerVCore
	waitShare := float64(t.CPUWait-t.rated.CPUWait) / interval
	booked := float64(t.Size.VCores())
	// Without the wait, starved containers would look idle, and more would be lent the fuller the node is.
	// One that waits would have done the same work in that much less time.
	wanted := max(used, booked)
	if waitShare < starvedWait {
		wanted = min(used/(1-waitShare), wanted)
	}
	weight := 1.0
	if t.hasRate {
		weight = interval / (interval + float64(cpuMemory))
	}
	t.vcores += weight * (wanted - t.vcores)
	if waitShare < starvedWait || used >= starvedUse*booked {
		t.fedAt = t.Age
	}
	t.stallShare = float64(t.MemoryStall-t.rated.MemoryStall) / interval
	t.rated, t.hasRate = t.Sample, true
}

// expectedBytes is more than the booking only for a container that has held more.
func (t *track) expectedBytes(settings Settings) int64 {
	peak, booked := slices.Max(t.peaks[:]), t.Size.MemoryMiB()*mib
	if !t.hasRate || t.Age-t.grewAt < settings.Settling {
		return max(booked, peak)
	}
	return min(peak+int64(settings.Margin*float64(peak)), max(booked, peak))
}

func (t *track) expectedVCores(settings Settings) float64 {
	if !t.hasRate || t.Age < settings.Settling {
		return float64(t.Size.VCores())
	}
	return t.vcores
}
