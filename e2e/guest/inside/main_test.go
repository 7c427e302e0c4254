//go:build suite

// Package inside has the tests that need systemd or would change the machine. They run only in the guest.
package inside

import (
	"log"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

func TestMain(m *testing.M) {
	if !harness.InGuest {
		log.Fatal(`these tests change the machine; "scripts/test guest" runs them in an emulated one`)
	}
	harness.Main(m, 1)
}
