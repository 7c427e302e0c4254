package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
	"github.com/nmd/nmd/internal/worker/launchenv"
)

const (
	// selfTestMemoryMiB is what the smallest job books with its master. Without cgroups each process counts in full.
	selfTestMemoryMiB = 96
	// selfTestScript stands for the smallest job: nmd's binary, as every master of nmd run is, and a few processes.
	selfTestScript = `for i in 1 2 3 4 5 6 7 8; do sleep 600 & done; GOMAXPROCS=1 exec "$NMD_BIN" version`
)

// RunTrial takes one small container of the node's own user through a whole life, under the limits in force.
// No RM hears of it, so it also runs on a node that is full or drained. It leaves no record and no logs.
func (n *Node) RunTrial(ctx context.Context) error {
	c, err := n.startSelfTest(ctx)
	if err != nil {
		return fmt.Errorf("it was refused: %w", err)
	}
	select {
	case <-c.complete:
	case <-ctx.Done():
		n.loop.stop(c, model.Outcome{ExitStatus: model.ExitAborted, Diagnostics: context.Cause(ctx).Error()})
		select {
		case <-c.complete:
		case <-time.After(stopTimeout):
			return fmt.Errorf("it does not end: %w", context.Cause(ctx))
		}
	}
	if info := c.snapshot().Info; info.ExitStatus != 0 {
		said := strings.Fields(info.Diagnostics + c.logs().ends("stderr"))
		err = fmt.Errorf("it ended with status %d: %.400s", info.ExitStatus, strings.Join(said, " "))
	}
	c.app.namespaces.Close()
	if err := errors.Join(n.store.EndApp(c.app.record), n.store.DeleteApp(c.app.record)); err != nil {
		n.log.Error("cannot delete the files of a trial container", "container", c.id, "error", err)
	}
	return err
}

func (n *Node) startSelfTest(ctx context.Context) (*container, error) {
	user, err := n.directory.Name(ctx, uint32(os.Getuid()))
	if err != nil {
		return nil, err
	}
	appID := model.AppID{ClusterTime: time.Now().UnixMilli(), Number: 1}
	id := model.ContainerID{Attempt: model.AttemptID{App: appID, Number: 1}, Number: 1}
	grant := &pb.ContainerTokenIdentifier{
		ContainerId: yarn.ContainerIDProto(id), Submitter: &user, Resource: yarn.Resource(selfTestMemoryMiB, 0),
	}
	command := launchenv.Direct{Args: [][]byte{[]byte("/bin/sh"), []byte("-c"), []byte(selfTestScript)}}
	return n.admitter.admit(ctx, grant, command.LaunchContext(map[string]string{}), true)
}
