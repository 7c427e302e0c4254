package harness

import (
	"math"
	"testing"
)

func TestNoBoundHoldsForAFigureThatIsNoNumber(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, c := range []struct {
		got, least, most float64
		holds            bool
	}{
		{1, 1, 1, true},
		{3, 2.7, 3.3, true},
		{1.5, 2.7, 3.3, false},
		{3.4, 2.7, 3.3, false},
		{nan, 0, 1, false},
		{1, nan, 2, false},
		{1, 0, nan, false},
		{inf, 2, math.MaxFloat64, false},
		{1, 0, inf, false},
		{1, -inf, 2, false},
	} {
		if isBetween(c.got, c.least, c.most) != c.holds {
			t.Errorf("%+v", c)
		}
	}
}

func TestLookingForNothingInATextIsAMistake(t *testing.T) {
	for _, parts := range [][]string{nil, {""}, {"some", ""}, {"some", "other"}} {
		if checkParts("some text", parts) == nil {
			t.Errorf("%q passes", parts)
		}
	}
	if err := checkParts("some text", []string{"text", "some"}); err != nil {
		t.Error(err)
	}
}
