//go:build suite

package timeouts

import (
	"testing"
	"time"

	"github.com/nmd/nmd/e2e/harness"
)

func TestExpiredContainerTokenIsRefused(t *testing.T) {
	s := harness.NewAsRoot(t)
	const lifetime = 3 * time.Second
	// With no heartbeat meanwhile, it is the node that must notice.
	m := s.BecomeMaster(s.Dev("-Dyarn.resourcemanager.rm.container-allocation.expiry-interval-ms=3000", "-Dyarn.resourcemanager.nodemanagers.heartbeat-interval-ms=300000"))
	granted := m.Grant()
	time.Sleep(lifetime + 100*time.Millisecond)
	s.Refused(m.Start(granted.GetToken(), "true"), "expired at")
}
