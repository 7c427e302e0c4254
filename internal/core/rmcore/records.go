package rmcore

import (
	"cmp"
	"maps"
	"time"

	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/core/servicecore"
)

// These are all that the core stores. Later releases must read them, so fields may be added and never changed.
// Running containers other than masters are not here: their nodes list them when they register again.

// Run tells one start of the RM from the others.
type Run struct {
	// Epoch counts earlier starts, and keeps the ids of containers apart from theirs.
	Epoch int64 `json:"epoch"`
	// ClusterTime is when it started. It is in new ids, and tells its grants from an earlier run's.
	ClusterTime int64 `json:"cluster_time"`
}

// NodeRecord is a node that is or was in the cluster.
type NodeRecord struct {
	Host        string          `json:"host"`
	Port        int32           `json:"port"`
	HTTPAddress string          `json:"http_address"`
	Names       []string        `json:"names"`
	Rack        string          `json:"rack"`
	MemoryMiB   int64           `json:"memory_mb"`
	VCores      int             `json:"vcores"`
	State       model.NodeState `json:"state"`
	// ExcludedAt is when a reload began to decommission it.
	ExcludedAt time.Time `json:"excluded_at,omitzero"`
	LastSeen   time.Time `json:"last_seen"`
	// Certificate is the fingerprint of the one with which it registered, if any. Its keys depend on that.
	Certificate []byte `json:"certificate,omitempty"`
	// Features are those of its last heartbeat.
	Features model.Features `json:"features,omitempty"`
	// These are what it has last said through Hadoop's providers.
	ReportedPartition  string         `json:"reported_partition,omitempty"`
	ReportedAttributes model.Features `json:"reported_attributes,omitempty"`
	// Optional is what it has besides memory and vcores.
	Optional model.Quantities `json:"resources,omitempty"`
}

func (r *NodeRecord) size() model.Resources {
	return model.Size(r.MemoryMiB, r.VCores).With(r.Optional)
}

// ID returns the node's id.
func (r *NodeRecord) ID() model.NodeID { return model.NodeID{Host: r.Host, Port: r.Port} }

// Submission is the part of an application that its user has fixed. It is stored apart, because it is large.
type Submission struct {
	ID         model.AppID
	Name, Type string
	Tags       []string
	// Unmanaged is set if its master runs outside the cluster.
	Unmanaged bool
	// KeepContainers lets tasks outlast the attempt that started them.
	KeepContainers bool
	// MaxAttempts is 0 for as many as the cluster allows.
	MaxAttempts int32
	// FailureValidityMs, if positive, is how long a failed attempt counts.
	FailureValidityMs int64
	// HasFiles is set if its master has files to localize.
	HasFiles bool
	// Tasks is how many a job of nmd run has. It is read from Launch, and is 0 for any other application.
	Tasks int
	// Needs are what its master needs of a node, and TaskNeeds the tasks of nmd run. They are read from Launch.
	Needs, TaskNeeds model.Features
	// Partition is a need for that of its asks that name none, or empty. It is read from Encoded.
	Partition model.Features
	// LogContext says which logs to aggregate, in the driver's format. It is read from Encoded.
	LogContext string
	// NamedPaths are its master's and those of the tasks of nmd run, in the driver's format. They come from Launch.
	NamedPaths string
	// Launch is the master's launch context, until the application ends. Encoded is the rest, in the driver's format.
	Launch, Encoded []byte
}

// AppRecord is the part of an application that the RM decides.
type AppRecord struct {
	// ID is in the record's key.
	ID              model.AppID `json:"-"`
	User            string      `json:"user"`
	Groups          []string    `json:"groups"`
	Queue           string      `json:"queue"`
	Priority        int32       `json:"priority"`
	SubmittedFrom   string      `json:"submitted_from,omitempty"`
	ViewACL         string      `json:"view_acl,omitempty"`
	ModifyACL       string      `json:"modify_acl,omitempty"`
	MasterMemoryMiB int64       `json:"master_memory_mb"`
	MasterVCores    int         `json:"master_vcores"`
	// MasterOptional is what its master has besides those.
	MasterOptional model.Quantities `json:"master_resources,omitempty"`
	// MasterPartition is a need for the one that its master's own request has named, or empty.
	MasterPartition model.Features `json:"master_partition,omitempty"`

	State       model.AppState    `json:"state"`
	FinalStatus model.FinalStatus `json:"final_status"`
	Diagnostics string            `json:"diagnostics,omitempty"`
	Submitted   time.Time         `json:"submitted"`
	Launched    time.Time         `json:"launched,omitzero"`
	Finished    time.Time         `json:"finished,omitzero"`
	Deadline    time.Time         `json:"deadline,omitzero"`
	// These count containers that have ended.
	MiBSeconds   float64 `json:"mib_seconds"`
	VCoreSeconds float64 `json:"vcore_seconds"`
	Preempted    int     `json:"preempted"`
	// These two count containers that have ended, without masters, whether or not the RM still has their outcomes.
	FailedContainers int `json:"failed_containers,omitempty"`
	OtherContainers  int `json:"other_containers,omitempty"`
	// Tasks is zero unless it is a job of nmd run.
	Tasks TaskCounts `json:"tasks,omitzero"`
	// Service is nil unless it is one. Its name is the submission's.
	Service *servicecore.Wanted `json:"service,omitempty"`
}

// TaskCounts says how far a job is. A restarted RM counts again from the notes of one that has not ended.
type TaskCounts struct {
	Total     int `json:"total"`
	Running   int `json:"-"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
}

// HasEnded reports whether the application's outcome is settled.
func (r *AppRecord) HasEnded() bool { return !r.Finished.IsZero() }

// AttemptRecord is one run of an application's master.
type AttemptRecord struct {
	Number      int32              `json:"number"`
	State       model.AttemptState `json:"state"`
	OwnFault    bool               `json:"own_fault,omitempty"`
	Diagnostics string             `json:"diagnostics,omitempty"`
	Started     time.Time          `json:"started"`
	Finished    time.Time          `json:"finished,omitzero"`
	Host        string             `json:"host,omitempty"`
	RPCPort     int32              `json:"rpc_port"`
	TrackingURL string             `json:"tracking_url,omitempty"`
	// HadTasks is set once its master has been granted a container.
	HadTasks bool `json:"had_tasks,omitempty"`
}

// HasEnded reports whether the attempt is over. Its master may still run.
func (r *AttemptRecord) HasEnded() bool { return !r.Finished.IsZero() }

// StoredApp is an application with its attempts, of which it has at least one.
type StoredApp struct {
	AppRecord
	Attempts []StoredAttempt `json:"attempts"`
}

// StoredAttempt is an attempt with its master's container, if it has had one.
type StoredAttempt struct {
	AttemptRecord
	Master *StoredMaster `json:"master,omitempty"`
}

// StoredMaster is a master's container.
type StoredMaster struct {
	Number      int64     `json:"number"`
	Host        string    `json:"host"`
	Port        int32     `json:"port"`
	HTTPAddress string    `json:"http_address"`
	Created     time.Time `json:"created"`
	Finished    time.Time `json:"finished,omitzero"`
	ExitStatus  int       `json:"exit_status"`
}

// EndedContainer is the outcome of a container that was not a master.
type EndedContainer struct {
	Attempt     int32  `json:"attempt"`
	Number      int64  `json:"number"`
	Host        string `json:"host"`
	Port        int32  `json:"port"`
	VCores      int32  `json:"vcores"`
	MemoryMiB   int64  `json:"memory_mb"`
	HTTPAddress string `json:"http_address"`
	// Optional is what it had besides memory and vcores.
	Optional model.Quantities `json:"resources,omitempty"`
	// Try is 0 unless it ran a task of nmd run.
	Task int32 `json:"task,omitempty"`
	Try  int32 `json:"try,omitempty"`
	// These are Unix times, and 0 for one that is known only from its master's note.
	CreatedMs   int64  `json:"created_ms,omitempty"`
	FinishedMs  int64  `json:"finished_ms,omitempty"`
	ExitStatus  int    `json:"exit_status,omitempty"`
	Diagnostics string `json:"diagnostics,omitempty"`
	Stderr      string `json:"stderr,omitempty"`
}

// FailureID names one of an application's failed containers. They are numbered from 0, with no gaps.
type FailureID struct {
	App    model.AppID
	Number int32
}

// StoredFailure is a failed container with its name.
type StoredFailure struct {
	ID        FailureID
	Container EndedContainer
}

// StoredOthers are all of an application's ended containers that have not failed. The list never changes.
type StoredOthers struct {
	App        model.AppID
	Containers []EndedContainer
}

// NoteID names one of a master's notes.
type NoteID struct {
	App model.AppID
	Key int32
}

// StoredNote is a note with its name.
type StoredNote struct {
	NoteID
	Value []byte
}

// Stored is all that a store holds. The zero value is an empty one.
type Stored struct {
	// Run is the last one's, or nil before the first.
	Run         *Run
	Labels      Labels
	Nodes       map[model.NodeID]NodeRecord
	Apps        map[model.AppID]StoredApp
	Submissions map[model.AppID]Submission
	Notes       map[NoteID][]byte
	Failures    map[FailureID]EndedContainer
	Others      map[model.AppID][]EndedContainer
}

// Save is the effect that changes the store: wholly or not at all, after every earlier Save, and in the order of its
// fields. The driver tries until it succeeds.
type Save struct {
	// Run and Labels are nil if they stay as they are.
	Run         *Run
	Labels      *Labels
	Nodes       []NodeRecord
	Apps        []StoredApp
	Submissions []Submission
	Notes       []StoredNote
	Failures    []StoredFailure
	Others      []StoredOthers
	// These applications lose their ended containers of one kind.
	ForgottenFailures, ForgottenOthers []model.AppID
	// EndedApps lose their notes, and RemovedApps their record, their submission and their Others.
	EndedApps, RemovedApps []model.AppID
	RemovedNodes           []model.NodeID
}

func (s *Save) isEmpty() bool {
	puts := len(s.Nodes) + len(s.Apps) + len(s.Submissions) + len(s.Notes) + len(s.Failures) + len(s.Others)
	apps := len(s.ForgottenFailures) + len(s.ForgottenOthers) + len(s.EndedApps) + len(s.RemovedApps)
	return s.Run == nil && s.Labels == nil && puts+apps+len(s.RemovedNodes) == 0
}

// Apply commits a Save to a store in memory.
func (s *Stored) Apply(save Save) {
	if s.Nodes == nil {
		s.Nodes, s.Apps = map[model.NodeID]NodeRecord{}, map[model.AppID]StoredApp{}
		s.Submissions, s.Notes = map[model.AppID]Submission{}, map[NoteID][]byte{}
		s.Failures, s.Others = map[FailureID]EndedContainer{}, map[model.AppID][]EndedContainer{}
	}
	s.Run, s.Labels = cmp.Or(save.Run, s.Run), *cmp.Or(save.Labels, &s.Labels)
	for _, n := range save.Nodes {
		s.Nodes[n.ID()] = n
	}
	for _, a := range save.Apps {
		s.Apps[a.ID] = a
	}
	for _, submission := range save.Submissions {
		s.Submissions[submission.ID] = submission
	}
	for _, note := range save.Notes {
		s.Notes[note.NoteID] = note.Value
	}
	for _, failure := range save.Failures {
		s.Failures[failure.ID] = failure.Container
	}
	for _, list := range save.Others {
		s.Others[list.App] = list.Containers
	}
	for _, id := range save.ForgottenFailures {
		maps.DeleteFunc(s.Failures, func(failure FailureID, _ EndedContainer) bool { return failure.App == id })
	}
	for _, id := range save.ForgottenOthers {
		delete(s.Others, id)
	}
	for _, id := range save.EndedApps {
		maps.DeleteFunc(s.Notes, func(note NoteID, _ []byte) bool { return note.App == id })
	}
	for _, id := range save.RemovedApps {
		delete(s.Apps, id)
		delete(s.Submissions, id)
		delete(s.Others, id)
	}
	for _, id := range save.RemovedNodes {
		delete(s.Nodes, id)
	}
}
