package model

import "time"

// Token is a signed statement of the RM. Cores pass tokens on, and neither make nor read them.
type Token struct {
	Identifier, Password []byte
	Kind, Service        string
}

// Grant is the RM's leave to run one container on a node.
type Grant struct {
	ID   ContainerID
	Node NodeID
	// HTTPAddress is the node's.
	HTTPAddress string
	Size        Resources
	// Priority, RequestID and Tags are those of the ask that it answers.
	Priority  int32
	RequestID int64
	Tags      Tags
	// Version rises with each change of size.
	Version int32
	Loan
	Token Token
	Terms
}

// Terms are the part of a grant that travels only inside its token. A master finds them zero.
type Terms struct {
	User, Queue string
	IsMaster    bool
	// The container must be started before Expires, by the node's wall clock.
	Created, Expires time.Time
	// RM is the identifier of the run of the RM that made the grant.
	RM int64
	// LogContext is the submission's, in the driver's format.
	LogContext string
	// IsBound keeps the submitter's rights to NamedPaths: those that its submission has named, in the driver's format.
	IsBound    bool
	NamedPaths string
}

// ContainerStatus is what a node tells the RM or a master about a container, and what the RM passes on.
type ContainerStatus struct {
	ID    ContainerID
	State ContainerState
	// Outcome counts only once the container is complete.
	Outcome
	// Size and Version are those in force on the node. Hadoop's nodes give no version.
	Size       Resources
	Version    int32
	HasVersion bool
	Loan
	// Progress is what the container says of itself, from 0 to 1. Only a master that asks the node gets it.
	Progress float32
	// Stderr is the end of that log, for a failure whose diagnostics do not quote it. Only the RM gets it.
	Stderr string
}

// IsComplete reports whether the container has ended.
func (s ContainerStatus) IsComplete() bool { return s.State == ContainerComplete }

// KnownContainer is what a registering node says of a container, so that a restarted RM can book it again.
type KnownContainer struct {
	ContainerStatus
	Priority  int32
	RequestID int64
	Tags      Tags
	Created   time.Time
}
