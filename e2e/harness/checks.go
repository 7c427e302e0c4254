package harness

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Patience is no measure of speed, only the point at which a hang is called one.
const Patience = 2 * time.Minute

// Must ends the test on an error.
func (s *Sandbox) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Refused expects an error that gives some cause.
func (s *Sandbox) Refused(err error, cause string) {
	s.Helper()
	if err == nil {
		s.Errorf("got no error, want a refusal with %q", cause)
		return
	}
	s.Contains(err.Error(), cause)
}

// Equal expects two values of one type to be the same.
func (s *Sandbox) Equal(got, want any) {
	s.Helper()
	if got != want {
		s.Errorf("got %#v, want %#v", got, want)
	}
}

// Contains expects a text to have each of some parts.
func (s *Sandbox) Contains(text string, parts ...string) {
	s.Helper()
	if err := checkParts(text, parts); err != nil {
		s.Error(err)
	}
}

func checkParts(text string, parts []string) error {
	if len(parts) == 0 || slices.Contains(parts, "") {
		return errors.New("this check cannot fail: it looks for nothing")
	}
	missing := slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return strings.Contains(text, part) })
	if len(missing) > 0 {
		return fmt.Errorf("missing %q in:\n%s", missing, text)
	}
	return nil
}

// Within expects a figure to differ from another by no more than a part of that.
func (s *Sandbox) Within(what string, got, want, tolerance float64) {
	s.Helper()
	s.between(what, got, want*(1-tolerance), want*(1+tolerance), fmt.Sprintf("%.4g ± %.0f %%", want, 100*tolerance))
}

// AtMost expects a figure not to pass a ceiling.
func (s *Sandbox) AtMost(what string, got, most float64) {
	s.Helper()
	s.between(what, got, 0, most, fmt.Sprintf("at most %.4g", most))
}

// AtLeast expects a figure to reach a floor.
func (s *Sandbox) AtLeast(what string, got, least float64) {
	s.Helper()
	s.between(what, got, least, math.MaxFloat64, fmt.Sprintf("at least %.4g", least))
}

func (s *Sandbox) between(what string, got, least, most float64, wanted string) {
	s.Helper()
	if isBetween(got, least, most) {
		s.Logf("%s: %.4g (want %s)", what, got, wanted)
	} else {
		s.Errorf("%s: got %.4g, want %s", what, got, wanted)
	}
}

// isBetween is false if any of the three is NaN or infinite, as after a division by a measurement of zero.
func isBetween(got, least, most float64) bool {
	return least <= got && got <= most && !math.IsInf(least, 0) && !math.IsInf(most, 0)
}

// Eventually waits until obstacle has nothing to report.
func (s *Sandbox) Eventually(what string, obstacle func() string) {
	s.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		problem := obstacle()
		if problem == "" {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("gave up waiting for %s: %s", what, problem)
		}
		select {
		case <-time.After(pause):
		case <-s.interruption():
			s.Fatal("interrupted")
		}
	}
}

// Becomes waits until what is looked at has some text.
func (s *Sandbox) Becomes(look func() string, text string) {
	s.Helper()
	s.Must(checkParts(text, []string{text}))
	s.Eventually(strconv.Quote(text), func() string {
		if seen := look(); !strings.Contains(seen, text) {
			return "have " + seen
		}
		return ""
	})
}

// Reaches waits until a figure that grows is at least some value.
func (s *Sandbox) Reaches(what string, figure func() float64, least float64) {
	s.Helper()
	s.Eventually(fmt.Sprintf("%s to reach %g", what, least), func() string {
		if got := figure(); !isBetween(got, least, math.MaxFloat64) {
			return fmt.Sprint("have ", got)
		}
		return ""
	})
}
