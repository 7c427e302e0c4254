package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nmd/nmd/internal/host/users"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/launchenv"
)

// accountsFor returns the user whose rights read an application's sources, and the one who runs it.
func (a *admitter) accountsFor(ctx context.Context, submitterName string) (submitter, runAs users.Account, err error) {
	if a.config().TrustsAnyName() {
		if err := users.CheckName(submitterName); err != nil {
			return submitter, runAs, err
		}
		submitterName = a.standInFor(ctx, submitterName)
		// A name that nobody has verified earns no rights of its own.
		defer func() { submitter = runAs }()
	}
	if submitter, err = a.directory.Lookup(ctx, submitterName); err != nil {
		return submitter, runAs, err
	}
	switch own := os.Getuid(); {
	case own != 0 && int(submitter.UID) != own:
		err = fmt.Errorf("this node is not root, so it runs the containers of uid %d only, not of %s", own,
			submitter.Name)
	case own != 0, submitter.UID == 0 && config.AllowRoot.In(a.config()):
		runAs = submitter
	case submitter.UID == 0:
		runAs, err = a.directory.RootStandIn(ctx)
		if err != nil {
			err = fmt.Errorf("root's containers run as %s, or else as %s, unless %s is true: %w",
				users.RootJobs, users.Nobody, config.AllowRoot.Name, err)
		}
	case submitter.Name == users.RootJobs:
		// One of root's containers has submitted it. The account's uid is a system one.
		runAs = submitter
	default:
		runAs, err = submitter, a.config().CheckUser(submitter.Name, submitter.UID)
	}
	return submitter, runAs, err
}

// isNamed reports whether a path may be read with the submitter's rights. Root's containers have fewer than those, and
// could gain them through their master's tokens. So the RM says which paths root itself has named.
func (c *container) isNamed(path string) bool {
	named := c.currentGrant().GetNamedPaths()
	return named == nil || launchenv.Paths(named).Has(path)
}

// standInFor follows Hadoop's rules for a name that is only claimed.
func (a *admitter) standInFor(ctx context.Context, claimed string) string {
	switch own := os.Getuid(); {
	case own != 0:
		name, _ := a.directory.Name(ctx, uint32(own))
		return name
	case config.LimitUsers.In(a.config()):
		return config.LocalUser.In(a.config())
	}
	return claimed
}

// classFor takes a latency queue for leave to all its containers, and for the class of its tasks.
func (a *admitter) classFor(ctx context.Context, grant *pb.ContainerTokenIdentifier, asked string) (string, error) {
	inLatencyQueue := grant.GetQueueCpu().GetClass() == launchenv.LatencyClass
	switch {
	case isSpareGrant(grant):
		return launchenv.SpareClass, nil
	case asked == launchenv.SpareClass:
		return launchenv.BatchClass, nil
	case asked == "" && inLatencyQueue && grant.GetType() != pb.ContainerTokenIdentifier_MASTER:
		return launchenv.LatencyClass, nil
	case asked != launchenv.LatencyClass || inLatencyQueue || a.mayRunFirst(ctx, grant.GetSubmitter()):
		return cmp.Or(asked, launchenv.BatchClass), nil
	}
	return "", fmt.Errorf("user %s may not use the latency class; an operator can allow it with %s, or for a queue",
		grant.GetSubmitter(), config.LatencyUsers.Name)
}

func (a *admitter) mayRunFirst(ctx context.Context, user string) bool {
	own, _ := a.directory.Name(ctx, uint32(os.Getuid()))
	return user == "root" || user == own ||
		slices.ContainsFunc(config.LatencyUsers.In(a.config()), func(allowed string) bool {
			group, isGroup := strings.CutPrefix(allowed, "@")
			if !isGroup {
				return allowed == user || allowed == "*"
			}
			groups, _ := a.directory.GroupNames(ctx, user)
			return slices.Contains(groups, group)
		})
}
