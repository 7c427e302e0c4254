package scheduler

import "iter"

// A grantList is the grants on one node, in no order. A released grant leaves a vacant slot for a later one, because
// closing the gap would visit another grant, which is seldom in the cache.
type grantList struct {
	slots []grantSlot
	// firstVacant starts a chain of the vacant slots. Its links are an index plus one, and 0 ends it.
	firstVacant int32
	// isStale is set if leaves may have too many.
	isStale bool
	// leaves has the queue of each grant. That of a released one stays until the next refilter.
	leaves leafFilter
}

type grantSlot struct {
	grant      *Grant
	leafBit    uint8
	nextVacant int32
}

func (l *grantList) add(g *Grant) {
	if l.firstVacant == 0 {
		g.slot = int32(len(l.slots))
		l.slots = append(l.slots, grantSlot{})
	} else {
		g.slot = l.firstVacant - 1
		l.firstVacant = l.slots[g.slot].nextVacant
	}
	bit := g.app.leaf.filterBit()
	l.slots[g.slot] = grantSlot{grant: g, leafBit: bit}
	l.leaves.add(bit)
}

func (l *grantList) remove(g *Grant) {
	l.slots[g.slot] = grantSlot{nextVacant: l.firstVacant}
	l.firstVacant, l.isStale = g.slot+1, true
}

// in yields the grants whose queue is in a filter.
func (l *grantList) in(leaves *leafFilter) iter.Seq[*Grant] {
	return func(yield func(*Grant) bool) {
		for _, slot := range l.slots {
			if leaves.has(slot.leafBit) && slot.grant != nil && !yield(slot.grant) {
				return
			}
		}
	}
}

func (l *grantList) refilter() {
	if !l.isStale {
		return
	}
	l.leaves, l.isStale = leafFilter{}, false
	for _, slot := range l.slots {
		if slot.grant != nil {
			l.leaves.add(slot.leafBit)
		}
	}
}

// noteMove records the new queue of the grants that have been moved out of some leaves.
func (l *grantList) noteMove(from *leafFilter) {
	if !l.leaves.overlaps(from) {
		return
	}
	for g := range l.in(from) {
		l.slots[g.slot].leafBit = g.app.leaf.filterBit()
	}
	l.isStale = true
	l.refilter()
}
