package rm

import (
	"net"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/nmd/nmd/internal/base/model"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/token"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
	"github.com/nmd/nmd/internal/wire/transport"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/rmapi"
)

// signer makes and checks tokens, with the keys and the configuration of one moment.
type signer struct {
	keys    *keys
	config  *config.Config
	derived *derivedKeys
}

// pin is what clients and masters know the cluster's daemons by. It is nil where nodes have no certificates.
func (s signer) pin() []byte {
	if !s.config.UsesCertificates() {
		return nil
	}
	return transport.Fingerprint(s.keys.Authority.Certificate)
}

func (s signer) masterToken(id model.AttemptID) *pb.Token {
	key := s.keys.Master.signing()
	identifier := &pb.MasterTokenIdentifier{AttemptId: yarn.AttemptIDProto(id), KeyId: &key.ID}
	return key.Sign(token.KindMaster, "", identifier)
}

func (s signer) nodeToken(attempt model.AttemptID, user string, node model.NodeID, certificate []byte) *pb.Token {
	key := s.nodeTokenKey(certificate).signing()
	return key.Sign(token.KindNode, node.String(), &pb.NodeTokenIdentifier{
		AttemptId: yarn.AttemptIDProto(attempt), NodeId: yarn.NodeIDProto(node), Submitter: &user, KeyId: &key.ID,
	})
}

// signGrant fills in the token of a grant's message, whose parts it need not then make again.
func (s signer) signGrant(g *model.Grant, message *pb.Container, certificate []byte) {
	key, node := s.containerKey(certificate).signing(), g.Node.String()
	identifier := &pb.ContainerTokenIdentifier{
		ContainerId: message.GetId(), NodeAddress: &node, Submitter: &g.User, KeyId: &key.ID,
		Resource: message.GetResource(), Version: &g.Version, RmIdentifier: &g.RM,
		CreationTime: new(g.Created.UnixMilli()), ExpiryTime: new(g.Expires.UnixMilli()),
		Priority: message.GetPriority(), AllocationRequestId: &g.RequestID,
		Type: pb.ContainerTokenIdentifier_TASK.Enum(), AllocationTags: message.GetAllocationTags(),
	}
	identifier.ExecutionType, identifier.StaysSpare = yarn.LoanProto(g.Loan)
	if g.IsMaster {
		identifier.Type = pb.ContainerTokenIdentifier_MASTER.Enum()
	}
	if cpu := s.config.QueuesCPU.Of(g.Queue); cpu != (config.QueueCPU{}) {
		identifier.QueueCpu = &pb.QueueCpu{Mode: &cpu.Mode, Period: &cpu.Period, Burst: &cpu.Burst, Class: &cpu.Class}
	}
	if s.config.QueueSwitches.IsOn(g.Queue, config.QueueSandbox) {
		identifier.Sandbox = new(true)
	}
	// Where any name is trusted, a node reads nothing with the submitter's rights.
	if g.IsBound && !s.config.TrustsAnyName() {
		identifier.NamedPaths = append([]byte{}, g.NamedPaths...)
	}
	if g.LogContext != "" {
		identifier.LogContext = &pb.LogContext{}
		_ = proto.Unmarshal([]byte(g.LogContext), identifier.GetLogContext()) // The RM has encoded it.
	}
	message.Token = key.Sign(token.KindContainer, node, identifier)
}

// login makes the secret of a client token or a pass, and the file that holds it.
func (s signer) login(t rmapi.Token, services string, rms []string) rmapi.IssuedToken {
	signed := s.keys.Client.Sign(token.KindClient, services, &pb.ClientTokenIdentifier{
		Owner: &t.Holder, Renewer: new(""), RealUser: new(""), Number: &t.ID, KeyId: &s.keys.Client.ID,
		IssueTime: new(t.IssuedAt.UnixMilli()), ExpiryTime: new(t.ExpiresAt.UnixMilli()),
	})
	file := token.NewCredentials()
	file.Tokens["nmd.login"] = signed
	if !s.config.TrustsAnyName() {
		file.Secrets[token.AuthorityAlias] = transport.Fingerprint(s.keys.Authority.Certificate)
	}
	if len(rms) > 1 {
		file.Secrets[token.RMsAlias] = []byte(strings.Join(rms, ","))
	}
	return rmapi.IssuedToken{Token: t, Secret: token.EncodeText(signed), File: file.Encode()}
}

// clientRing has one key, which never changes. Client tokens are revoked one by one.
func (s signer) clientRing() token.Ring { return token.Ring{}.With(s.keys.Client) }

// ownCredential is made at each start, since the RM's names may have changed.
func (s signer) ownCredential(addresses map[config.Key[string]]string) (own transport.Credential, err error) {
	var hosts []string
	for _, key := range []config.Key[string]{config.RMWebAddress, config.RMClientAddress} {
		host, _, _ := net.SplitHostPort(addresses[key])
		hosts = append(hosts, host)
	}
	var public []byte
	own.Key, public, err = transport.NewKey()
	if err == nil {
		own.Certificate, err = s.keys.Authority.Certify(public, transport.RM, hosts...)
	}
	own.Authority = s.keys.Authority.Certificate
	return own, err
}
