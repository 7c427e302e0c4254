//go:build suite

package inside

import (
	"testing"

	"github.com/nmd/nmd/e2e/guest"
)

func TestPackagedNodeTakesAUnitAndUpgradesFromRollouts(t *testing.T) {
	host := install(t)
	s := host.Sandbox
	s.Shell(`sed -i 's,</configuration>,<property><name>nmd.fleet.allow</name><value>components\,upgrade</value></property>&,' /etc/nmd/yarn-site.xml; systemctl reload nmd`)
	s.Becomes(func() string { return s.NmdFleet("nodes").Output() }, "components,upgrade")
	defer s.Shell(`systemctl stop web.service || true; rm -f /run/systemd/system/web.service; systemctl daemon-reload`)
	file := s.FleetFile("fleet.yaml", `components:
  db:
    hosts: all
    start: sleep 900 & echo $! >pid
    stop: kill $(cat pid)
    check: kill -0 $(cat pid)
    dir: $S/db
  web:
    hosts: all
    requires: [db]
    unit: web.service
    files:
      /run/systemd/system/web.service: |
        [Unit]
        Description=web on {{.HostName}}
        [Service]
        ExecStart=/bin/sleep infinity
`)
	s.NmdFleet("apply", "-f", file).Exits(0)
	s.Equal(host.property("web", "SubState")+" "+host.property("web", "Description"), "running web on guest")

	long := s.Task(s.Counting())
	s.Shell(`dpkg-deb --fsys-tarfile /job/nmd_$1*.deb | tar -xO ./usr/bin/nmd >newer`, guest.NewerVersion)
	s.Contains(s.UpgradeTo(s.Path("newer"), "--json").Output(), "running nmd "+guest.NewerVersion)
	s.Contains(s.Shell("/usr/bin/nmd --version"), guest.OlderVersion)
	long.GoesOn()

	s.UpgradeTo(s.Impostor("exit 0")).Fails(1, "did not come up", "it was rolled back")
	s.Contains(s.Nmd("node", "status", "--json").Output(), `"version": "`+guest.NewerVersion)
	s.Write("end", "")
	long.Exits(0)
	long.CountedEveryLine()

	// The daemon that a command left has outlived the node's restarts, or this would fail to kill it.
	s.NmdFleet("apply", "-f", file, "--stop").Exits(0)
	s.Equal(host.property("web", "SubState"), "dead")
}
