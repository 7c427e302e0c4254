package rm

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/core/jobcore"
	"github.com/nmd/nmd/internal/core/rmcore"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/token"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
	"github.com/nmd/nmd/internal/worker/launchenv"
)

const (
	// maxLabelBytes bounds an application's name, type, queue and tags together.
	maxLabelBytes = 4 << 10
	// maxLifetime keeps a deadline within what a Duration and the store can hold.
	maxLifetime = 100 * 365 * 24 * time.Hour
)

// cleanSubmission checks one, and takes out what the RM must not keep.
func cleanSubmission(s *pb.Submission) error {
	switch {
	case len(s.GetMaster().GetCommand()) == 0 && !s.GetUnmanaged():
		return errors.New("the submission has no command for its ApplicationMaster")
	case s.GetReservation() != nil:
		return errors.New("nmd does not support reservations")
	case proto.Size(s.GetLogContext()) > maxLabelBytes:
		return fmt.Errorf("the patterns and the policy for its logs are longer than %d bytes together", maxLabelBytes)
	case len(s.GetName())+len(s.GetType())+len(s.GetQueue())+len(strings.Join(s.GetTags(), ",")) > maxLabelBytes:
		return fmt.Errorf("the application's name, type, queue and tags are longer than %d bytes together",
			maxLabelBytes)
	}
	s.ProtoReflect().SetUnknown(nil)
	if s.GetMaster() == nil {
		return nil
	}
	credentials, err := token.ParseCredentials(s.GetMaster().GetCredentials())
	if err != nil {
		return err
	}
	// Spark would hand the submitter's own token to every executor.
	maps.DeleteFunc(credentials.Tokens, func(_ string, t *pb.Token) bool { return isLogin(t) })
	s.Master.Credentials = credentials.Encode()
	return nil
}

// submitOf translates a clean submission, and takes out of it the size that the record will have.
func submitOf(s *pb.Submission, who requester) rmcore.Submit {
	submit := rmcore.Submit{User: who.User, From: who.host, Queue: s.GetQueue()}
	if s.GetPriority() != nil {
		submit.Priority = new(s.GetPriority().GetPriority())
	}
	size := s.GetMasterResource()
	_, labelErr := yarn.PartitionNeed(s.GetNodeLabel())
	for _, ask := range s.GetMasterRequests() {
		if ask.GetPlace() != model.Anywhere {
			continue
		}
		size = ask.GetResource()
		if ask.NodeLabel != nil && labelErr == nil {
			submit.MasterPartition, labelErr = yarn.PartitionNeed(ask.GetNodeLabel())
		}
	}
	submit.MasterSize, submit.Unsupported = yarn.ResourcesOf(size), yarn.UnknownResource(size)
	if labelErr != nil {
		submit.Unsupported = labelErr.Error()
	}
	for _, acl := range s.GetMaster().GetAcls() {
		if acl.GetKind() == pb.LaunchContext_Acl_MODIFY {
			submit.ModifyACL = acl.GetList()
		} else {
			submit.ViewACL = acl.GetList()
		}
	}
	// Hadoop has no other kind of timeout.
	for _, lifetime := range s.GetLifetimes() {
		if seconds := lifetime.GetSeconds(); seconds > 0 {
			submit.Lifetime = time.Duration(min(seconds, int64(maxLifetime/time.Second))) * time.Second
		}
	}
	s.MasterRequests, s.MasterResource = nil, nil
	submit.Submission = submissionOf(s)
	return submit
}

// submissionOf encodes the launch context apart from the rest. Both parts are encoded as submissions, so one after the
// other they are the whole again.
func submissionOf(s *pb.Submission) rmcore.Submission {
	launch := s.GetMaster()
	submission := rmcore.Submission{
		ID: yarn.AppIDOf(s.GetApplicationId()), Name: s.GetName(), Type: s.GetType(), Tags: s.GetTags(),
		Unmanaged: s.GetUnmanaged(), KeepContainers: s.GetKeepContainers(), MaxAttempts: s.GetMaxAttempts(),
		FailureValidityMs: s.GetFailureValidityMs(), HasFiles: len(launch.GetResources()) > 0,
		Needs: launchenv.NeedsOf(launch),
	}
	count, task := tasksOf(launch)
	submission.Tasks, submission.NamedPaths = count, string(launchenv.PathsOf(launch))
	if task != nil {
		submission.TaskNeeds = launchenv.NeedsOf(task)
		submission.NamedPaths += string(launchenv.PathsOf(task))
	}
	if strings.TrimSpace(s.GetNodeLabel()) != "" {
		submission.Partition, _ = yarn.PartitionNeed(s.GetNodeLabel()) // submitOf has a malformed one refused.
	}
	// None can fail, since no field is required.
	logContext, _ := proto.Marshal(s.GetLogContext())
	submission.LogContext = string(logContext)
	s.Master = nil
	submission.Encoded, _ = proto.Marshal(s)
	s.Master = launch
	submission.Launch, _ = proto.Marshal(&pb.Submission{Master: launch})
	return submission
}

// tasksOf returns how many tasks the master of nmd run is told to run, and their context. Any other master has none.
func tasksOf(launch *pb.LaunchContext) (count int, task *pb.LaunchContext) {
	credentials, err := token.ParseCredentials(launch.GetCredentials())
	if err != nil {
		return 0, nil
	}
	var spec jobcore.Spec
	_ = json.Unmarshal(credentials.Secrets[jobcore.SpecAlias], &spec)
	if task = (&pb.LaunchContext{}); len(spec.Launch) == 0 || proto.Unmarshal(spec.Launch, task) != nil {
		task = nil
	}
	return min(max(spec.Tasks, 0), jobcore.MaxTasks), task
}

// launchOf decodes what submissionOf has encoded.
func launchOf(encoded []byte) *pb.LaunchContext {
	submission := &pb.Submission{}
	_ = proto.Unmarshal(encoded, submission)
	return submission.GetMaster()
}
