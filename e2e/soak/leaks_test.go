//go:build suite

package soak

import (
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestThousandsOfShortContainersLeaveNothingBehind(t *testing.T) {
	harness.NewAsRoot(t).LeaksNothingOver(2000)
}
