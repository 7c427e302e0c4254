package scheduler

import (
	"math"

	"github.com/nmd/nmd/internal/base/model"
)

// unlimited is larger than any cluster, and far from overflowing.
var unlimited = model.Each(unlimitedAmount)

const unlimitedAmount = math.MaxInt64 / 4

// nothing is the amount 0 of every kind.
var nothing model.Resources

// The functions from here to addTimes run dozens of times for each container. They take pointers because Go keeps no
// array in registers, and write out the kinds because Go unrolls no loop.
var _ [6]int64 = model.Resources{}

func hasOptional(r *model.Resources) bool { return r[2]|r[3]|r[4]|r[5] != 0 }

func isNothing(r *model.Resources) bool { return r[0]|r[1] == 0 && !hasOptional(r) }

// isUnlimited is for a need, which is either unlimited or no larger than some container.
func isUnlimited(need *model.Resources) bool { return need[0] == unlimitedAmount }

// fits is size.FitsIn(room).
func fits(size, room *model.Resources) bool {
	return size[0] <= room[0] && size[1] <= room[1] &&
		size[2] <= room[2] && size[3] <= room[3] && size[4] <= room[4] && size[5] <= room[5]
}

// kindsOf returns a count of kinds beyond which r has nothing. A loop that stops there is short for nearly every size.
func kindsOf(r *model.Resources) model.Kind {
	if hasOptional(r) {
		return model.Kinds
	}
	return model.FirstOptional
}

// fitsBeside is size.FitsIn(limit.Beyond(used)).
func fitsBeside(size, used, limit *model.Resources) bool {
	for kind := range kindsOf(size) {
		if size[kind] > max(limit[kind]-used[kind], 0) {
			return false
		}
	}
	return true
}

// lower sets r to r.Min(other). No amount is below 0.
func lower(r, other *model.Resources) {
	r[0], r[1] = min(r[0], other[0]), min(r[1], other[1])
	if hasOptional(r) {
		r[2], r[3], r[4], r[5] = min(r[2], other[2]), min(r[3], other[3]), min(r[4], other[4]), min(r[5], other[5])
	}
}

// addTimes sets r to r.Plus(other.Times(count)).
func addTimes(r, other *model.Resources, count int) {
	r[0] += other[0] * int64(count)
	r[1] += other[1] * int64(count)
	if hasOptional(other) {
		for kind := model.FirstOptional; kind < model.Kinds; kind++ {
			r[kind] += other[kind] * int64(count)
		}
	}
}

// A vector is an amount of each kind that need not be whole, such as a share.
type vector [model.Kinds]float64

// A calculator is how many kinds of resource count, from memory on. Hadoop's DefaultResourceCalculator counts only
// memory, and its DominantResourceCalculator all kinds.
type calculator model.Kind

const (
	memoryOnly       = calculator(model.Memory + 1)
	dominantResource = calculator(model.Kinds)
)

func vectorOf(r model.Resources) (v vector) {
	for kind := range v {
		v[kind] = float64(r[kind])
	}
	return v
}

// of returns the amount, given the whole to which its fractions refer.
func (a Amount) of(whole vector) (v vector) {
	for kind, part := range a {
		v[kind] = part.Fraction*whole[kind] + float64(part.Fixed)
	}
	return v
}

// roundIfClose rounds what is nearly whole, so that 33.333 % of 3 vcores is one.
func roundIfClose(x float64) float64 {
	if whole := math.Round(x); math.Abs(x-whole) < 0.002 {
		return whole
	}
	return x
}

func (v vector) times(factor float64) vector {
	for kind := range v {
		if v[kind] != 0 {
			v[kind] = roundIfClose(v[kind] * factor)
		}
	}
	return v
}

func (v vector) min(other vector) vector {
	for kind := range v {
		v[kind] = roundIfClose(min(v[kind], other[kind]))
	}
	return v
}

func (v vector) floor() (r model.Resources) {
	for kind := range v {
		r[kind] = floorOf(v[kind])
	}
	return r
}

func floorOf(amount float64) int64 { return int64(roundIfClose(min(amount, float64(unlimitedAmount)))) }

// limit returns v as a bound on the kinds that count. The others are unlimited.
func (c calculator) limit(v vector) model.Resources {
	bound := v.floor()
	copy(bound[c:], unlimited[c:])
	return bound
}

// ratio returns the largest fraction that used is of whole in any kind that counts. It is undefined if whole has
// none of those kinds.
func (c calculator) ratio(used *model.Resources, whole *vector) (largest float64, defined bool) {
	for kind := range whole[:c] {
		if whole[kind] > 0 {
			defined = true
			if fraction := float64(used[kind]) / whole[kind]; fraction > largest {
				largest = fraction
			}
		}
	}
	return largest, defined
}

// fraction is ratio for a whole that has whole amounts.
func (c calculator) fraction(used, whole *model.Resources) (largest float64) {
	for kind := range min(model.Kind(c), kindsOf(used)) {
		if whole[kind] > 0 {
			if fraction := float64(used[kind]) / float64(whole[kind]); fraction > largest {
				largest = fraction
			}
		}
	}
	return largest
}
