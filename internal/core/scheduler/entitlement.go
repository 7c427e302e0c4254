package scheduler

import (
	"slices"

	"github.com/nmd/nmd/internal/base/model"
)

// mayClaim reports whether a request may preempt for one more container.
func (p *plan) mayClaim(req *request, g goal) bool {
	leaf := req.app.leaf
	if req.master && !leaf.admitsMaster(req.size) || !p.withinUserLimit(req) {
		return false
	}
	return p.isOwed(&leaf.schedulable, &req.size, g) || p.isOwedWithin(req, g)
}

// isOwedWithin reports whether a request may take containers from other applications in its own queue.
func (p *plan) isOwedWithin(req *request, g goal) bool {
	return g == toShare && p.preemptsWithin(req.app.leaf) && p.isOwed(&req.app.schedulable, &req.size, g)
}

// mayTake is the rule that keeps queues from preempting each other in turn. Below the queue that they have in common,
// the request's side ends up with no more than it is owed, and the victim's side with no less.
func (p *plan) mayTake(victim *Grant, req *request, g goal) bool {
	from := victim.app.leaf
	if from != req.app.leaf {
		return p.mayTakeFrom(from, &victim.Size, req, g)
	}
	return from.Preemptable && victim.app != req.app && p.isOwedWithin(req, g) &&
		victim.app.canSpare(&victim.Size, from.calculator.against(req))
}

func (p *plan) mayTakeFrom(from *queue, size *model.Resources, req *request, g goal) bool {
	to := req.app.leaf
	if !from.Preemptable {
		return false
	}
	for ; !from.contains(to); from = from.parentQueue {
		if !from.canSpare(size, from.parentQueue.calculator.against(req)) {
			return false
		}
	}
	for ; to != from; to = to.parentQueue {
		if !p.isOwed(&to.schedulable, &req.size, g) {
			return false
		}
		g = toShare // Only the leaf stops at its minimum.
	}
	return true
}

// against returns the kinds whose excess a request may preempt for. One that needs no GPU has no claim on those of
// others, least of all on one that has failed and is in nobody's share.
func (c calculator) against(req *request) calculator { return min(c, calculator(kindsOf(&req.size))) }

// mayFindRoom saves a search of the nodes if nothing is stopping or reserved, and nobody has too much.
func (p *plan) mayFindRoom(req *request, g goal) bool {
	leaf := req.app.leaf
	queueHasTooMuch := func(q *queue) bool { return q != leaf && p.mayTakeFrom(q, &nothing, req, g) }
	appHasTooMuch := func(a *app) bool { return a.canSpare(&nothing, leaf.calculator) }
	return len(p.stopping)+len(p.victims)+p.reserved > 0 ||
		slices.ContainsFunc(p.overShare, queueHasTooMuch) ||
		p.isOwedWithin(req, g) && slices.ContainsFunc(leaf.applications, appHasTooMuch)
}

// isOwed reports whether e stays within its goal with size more.
func (p *plan) isOwed(e *schedulable, size *model.Resources, g goal) bool {
	if e.parent == nil {
		return false
	}
	for kind := range min(model.Kind(e.parent.queue.calculator), kindsOf(size)) {
		owed := e.share[kind]
		if g == toMinimum && e.queue.guaranteed[kind] > 0 {
			owed = min(owed, e.queue.guaranteed[kind])
		}
		if size[kind] > max(floorOf(owed)-e.used[kind], 0) {
			return false
		}
	}
	return true
}

// canSpare reports whether e is above its share of some kind that counts, and not below it with size less. A
// container that has none of an optional kind is no part of an excess of that.
func (e *schedulable) canSpare(size *model.Resources, c calculator) bool {
	for kind, share := range e.share[:c] {
		isPart := kind < int(model.FirstOptional) || size[kind] > 0 || size == &nothing
		if isPart && float64(e.used[kind]) > share && float64(e.used[kind]-size[kind]) >= share {
			return true
		}
	}
	return false
}
