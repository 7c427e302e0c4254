package harness

import (
	"strings"

	"github.com/nmd/nmd/internal/users"
)

// Nobody is an account that every Linux has, and whose jobs a node runs.
func (s *Sandbox) Nobody() users.Account { return s.Account("nobody") }

// Daemon is an account that every Linux has, and whose uid is too low for containers.
func (s *Sandbox) Daemon() users.Account { return s.Account("daemon") }

// Account looks up a user who must exist.
func (s *Sandbox) Account(name string) users.Account {
	s.Helper()
	account, err := (&users.Directory{}).Lookup(s.Context(), name)
	s.Must(err)
	return account
}

// LoginShell runs a script in a login shell. Under systemd that is a session, in a scope that it shares with nmd.
func (s *Sandbox) LoginShell(user, script string) *Process {
	exports := "export '" + strings.Join(s.Env[1:], "' '") + "'"
	return s.Start(nil, "runuser", "--login", user, "--shell", "/bin/bash", "--command", exports+"; "+script+"; exit $?")
}
