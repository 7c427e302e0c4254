package shim

import "syscall"

// This file is what passes between a shim and the node that started it. Both are the same binary, so it can change
// freely. Each message is a record after its length.

// HeaderBytes is the size of a message's length.
const HeaderBytes = 4

// Spec is what the node asks a shim to run.
type Spec struct {
	// StateDir holds the container's lifeline and results.
	StateDir  string
	Args, Env []string
	Dir       string
	// User is nil to keep the shim's own.
	User *syscall.Credential
	// OutputUID, unless it is 0, may reopen the command's standard streams, as with /dev/stderr.
	OutputUID uint32
	V1Cgroups []string
	V2Cgroup  string
	// OOMFile is the cgroup's file with the count of OOM kills.
	OOMFile string
	// GraceNanoseconds is how long other processes may outlive a command that SIGTERM ended.
	GraceNanoseconds int64
	// MaxOutputBytes, unless it is 0, is for the two streams together.
	MaxOutputBytes int64
	// Input gives the command a pipe to read, and not /dev/null. See InputSocket.
	Input bool
	// Written is how long the two logs are already, after an earlier run of the command.
	Written  [2]int64
	Rotation Rotation
	// IsExec makes this an exec, of which only the command, its user and its cgroups count. With IsTerminal its stdin
	// becomes its controlling terminal.
	IsExec, IsTerminal bool
	// Namespaces stay the caller's to close. IsSandbox adds pids of its own to them.
	Namespaces Namespaces
	IsSandbox  bool
	// OOMScoreAdjustment, from 1 to 1000, makes the kernel prefer the command's processes when memory runs out.
	OOMScoreAdjustment int
	// HasIdleIO has disks serve the command after all others, if their scheduler knows of priorities.
	HasIdleIO bool
}

// HasCgroup reports whether the container can share a shim. Without a cgroup its processes are known only as all the
// descendants of its shim.
func (s Spec) HasCgroup() bool { return len(s.V1Cgroups) > 0 || s.V2Cgroup != "" }

// ownsShim reports whether all the shim's children are this command's.
func (s Spec) ownsShim() bool { return s.IsExec || !s.HasCgroup() }

// Files are the descriptors that go with an order.
type Files struct {
	// Start, Exit and Lifeline are from Reserve.
	Start, Exit, Lifeline int
	Stdout, Stderr        int
	// News is a pipe that gets the Start, if there is one, and then the Exit.
	News int
}

const filesPerOrder, mostNamespaces = 6, 3

// Rights returns the control message that passes the files.
func (f Files) Rights(n Namespaces) []byte {
	return syscall.UnixRights(append([]int{f.Start, f.Exit, f.Lifeline, f.Stdout, f.Stderr, f.News}, n.List()...)...)
}

// Order returns the message that asks for the spec.
func (s Spec) Order() ([]byte, error) {
	r := make(record, 0, len(s.Args)+len(s.Env)+len(s.V1Cgroups)+16).
		with("state", s.StateDir).with("arg", s.Args...).with("env", s.Env...).with("dir", s.Dir).
		with("v1", s.V1Cgroups...).with("v2", s.V2Cgroup).with("oom_file", s.OOMFile).
		withNumber("grace_ns", s.GraceNanoseconds).withNumber("max_output", s.MaxOutputBytes).
		withNumber("output_uid", int64(s.OutputUID)).withUser("", s.User).
		withFlag("input", s.Input).withFlag("exec", s.IsExec).withFlag("terminal", s.IsTerminal).
		withFlag("sandbox", s.IsSandbox).withNumber("namespaces", int64(len(s.Namespaces.List())))
	r = r.withFlag("idle_io", s.HasIdleIO)
	if s.OOMScoreAdjustment != 0 {
		r = r.withNumber("oom_score", int64(s.OOMScoreAdjustment))
	}
	if s.Written != [2]int64{} {
		r = r.withNumber("stdout_bytes", s.Written[0]).withNumber("stderr_bytes", s.Written[1])
	}
	data, err := encode(s.Rotation.addTo(r))
	return frame(data), err
}

func specOf(r record) Spec {
	return Spec{
		StateDir: r.text("state"), Args: r.all("arg"), Env: r.all("env"), Dir: r.text("dir"),
		V1Cgroups: r.all("v1"), V2Cgroup: r.text("v2"), OOMFile: r.text("oom_file"),
		GraceNanoseconds: r.number("grace_ns"), MaxOutputBytes: r.number("max_output"),
		OutputUID: uint32(r.number("output_uid")), Input: r.text("input") != "", User: r.user(""),
		Written: [2]int64{r.number("stdout_bytes"), r.number("stderr_bytes")}, Rotation: rotationOf(r),
		IsExec: r.text("exec") != "", IsTerminal: r.text("terminal") != "", IsSandbox: r.text("sandbox") != "",
		OOMScoreAdjustment: int(r.number("oom_score")), HasIdleIO: r.text("idle_io") != "",
	}
}

func (r record) withUser(prefix string, user *syscall.Credential) record {
	if user == nil {
		return r
	}
	r = r.withNumber(prefix+"uid", int64(user.Uid)).withNumber(prefix+"gid", int64(user.Gid))
	for _, group := range user.Groups {
		r = r.withNumber(prefix+"group", int64(group))
	}
	return r
}

func (r record) user(prefix string) *syscall.Credential {
	if r.text(prefix+"uid") == "" {
		return nil
	}
	user := &syscall.Credential{Uid: uint32(r.number(prefix + "uid")), Gid: uint32(r.number(prefix + "gid"))}
	for _, group := range r.all(prefix + "group") {
		user.Groups = append(user.Groups, uint32(number(group)))
	}
	return user
}

// receiveOrder fails once the node has closed the socket or died.
func receiveOrder() (Spec, []int, error) {
	var header [HeaderBytes]byte
	control := make([]byte, syscall.CmsgSpace(4*(filesPerOrder+mostNamespaces)))
	size, controlSize, _, _, err := syscall.Recvmsg(ordersFD, header[:], control, syscall.MSG_CMSG_CLOEXEC)
	if err != nil {
		return Spec{}, nil, err
	}
	fds := ReceivedFiles(control[:controlSize])
	var body []byte
	err = readAll(ordersFD, header[size:])
	if err == nil {
		body = make([]byte, BodyBytes(header))
		err = readAll(ordersFD, body)
	}
	order := decode(string(body))
	spec, want := specOf(order), filesPerOrder
	if spec.IsExec {
		want = filesPerExec
	}
	if err == nil && len(fds) != want+int(order.number("namespaces")) {
		err = syscall.EMFILE
	}
	if err != nil {
		for _, fd := range fds {
			_ = syscall.Close(fd)
		}
		// The node must see that its next order needs another shim.
		_ = syscall.Shutdown(ordersFD, syscall.SHUT_RD)
		discardOrders()
		return Spec{}, nil, err
	}
	spec.Namespaces = namespacesOf(fds[want:])
	return spec, fds, nil
}

// discardOrders closes the lifelines of those that are waiting, so that nobody waits for their containers.
func discardOrders() {
	var buffer [512]byte
	for size := len(buffer); size > 0; {
		size, _ = syscall.Read(ordersFD, buffer[:])
	}
}

// ReceivedFiles returns the descriptors in a control message.
func ReceivedFiles(control []byte) []int {
	messages, _ := syscall.ParseSocketControlMessage(control)
	if len(messages) == 0 {
		return nil
	}
	fds, _ := syscall.ParseUnixRights(&messages[0])
	return fds
}

// ParseNews reads the body of a message on Files.News. One of the results is nil.
func ParseNews(body []byte) (*Start, *Exit) {
	r := decode(string(body))
	if r.text("code") == "" {
		return new(startOf(r)), nil
	}
	return nil, new(exitOf(r))
}

func frame(body []byte) []byte {
	return append(appendLittleEndian(make([]byte, 0, HeaderBytes+len(body)), int64(len(body)), HeaderBytes), body...)
}

// BodyBytes returns the length in a message's header.
func BodyBytes(header [HeaderBytes]byte) (size int) {
	for i, part := range header {
		size |= int(part) << (8 * i)
	}
	return size
}
