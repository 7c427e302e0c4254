package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
	"github.com/nmd/nmd/internal/wire/hadoop/ipc"
	"github.com/nmd/nmd/internal/wire/hadoop/pb"
	"github.com/nmd/nmd/internal/wire/hadoop/token"
	"github.com/nmd/nmd/internal/wire/hadoop/yarn"
	"github.com/nmd/nmd/internal/worker/rmapi"
)

// fetch is what curl would do from the desk, given the output of nmd token ca. It returns the status and the body.
func fetch(f *harness.Network, method, url, bearer, body string) string {
	f.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(f.Admin("token", "ca").Output()))
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return f.Desk.Dial(ctx, address) },
	}
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	f.Must(err)
	request.Header.Set("X-Nmd-Request", "1")
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := transport.RoundTrip(request)
	f.Must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	f.Must(err)
	return fmt.Sprintf("status %d %s", response.StatusCode, text)
}

// plainClient speaks as Java does, with no TLS.
func plainClient(f *harness.Network, address, user string, login *pb.Token) *ipc.Client {
	client := &ipc.Client{Address: address, Dial: f.Desk.Dial, User: user, Token: login}
	f.Cleanup(client.Close)
	return client
}

func tokenIn(f *harness.Network, path, kind string) *pb.Token {
	credentials, err := token.ReadCredentials(path)
	f.Must(err)
	return credentials.OfKind(kind)
}

func listApps(client *ipc.Client) error {
	_, err := yarn.GetApplications.Call(context.Background(), client, &pb.ApplicationsRequest{})
	return err
}

// startSecret starts an application that prints a secret, and returns its id and the URL of that log.
func startSecret(f *harness.Network, login harness.IssuedToken, flags ...string) (app, log string) {
	app = strings.TrimSpace(f.As(login, append(append([]string{"run", "--detach"}, flags...), "--", "sh", "-c", "echo secret of $(id -un); sleep 600")...).Output())
	f.Becomes(func() string { return f.As(login, "app", "logs", app).Output() }, "secret of bin")
	var status harness.Report
	f.As(login, "app", "status", app, "--json").Decode(&status)
	f.Cleanup(func() { f.Admin("app", "kill", app).Wait() })
	return app, "https://" + f.Workers[0].IP + ":8042/api/v1/containers/" + status.Containers[1].ID + "/logs/stdout"
}

func TestCallersOnOtherHostsNeedAGoodTokenForTheRightThing(t *testing.T) {
	f := harness.NewCluster(t, 1)
	const rm, rmWeb = harness.RMHost + ":8032", "https://" + harness.RMHost + ":8088"
	owner, other := f.Login(harness.User), f.Login("daemon")
	app, log := startSecret(f, owner)
	ownersToken, node := tokenIn(f, owner.Path, token.KindClient), f.Workers[0].IP

	// Anonymous.
	f.Desk.Nmd("nodes", "--rm", harness.RMHost).Fails(1, "on another host", "nmd token issue")
	f.Desk.Nmd("nodes", "--rm", harness.RMHost, "-Dnmd.auth=simple").Exits(1).Prints("needs a token", 1)
	f.Refused(listApps(plainClient(f, rm, "root", nil)), "needs a token")
	for _, url := range []string{log, rmWeb + "/ws/v1/cluster/apps", rmWeb + "/metrics?user.name=root", "http://" + node + ":8042/metrics", "http://" + harness.RMHost + ":8088/api/v1/tokens"} {
		f.Contains(fetch(f, http.MethodGet, url, "", ""), "status 401")
	}
	f.Contains(fetch(f, http.MethodPost, rmWeb+rmapi.AuthorizePath, owner.Secret, `{"user":"root"}`), "status 403")
	f.Contains(fetch(f, http.MethodPost, rmWeb+rmapi.JoinPath, "", `{"node":"192.0.2.9:8041"}`), "status 403")

	// Another user.
	f.Contains(fetch(f, http.MethodGet, log, owner.Secret, ""), "status 200 secret of bin")
	f.Contains(fetch(f, http.MethodGet, strings.Replace(log, "https", "http", 1), owner.Secret, ""), "status 403", "needs https")
	f.Contains(fetch(f, http.MethodGet, log, other.Secret, ""), "status 403", "belongs to bin")
	f.Contains(fetch(f, http.MethodPut, rmWeb+"/ws/v1/cluster/apps/"+app+"/state", other.Secret, `{"state":"KILLED"}`), "status 403", "belongs to bin")
	f.Contains(fetch(f, http.MethodGet, rmWeb+"/ws/v1/cluster/apps/"+app+"/appattempts", other.Secret, ""), "status 403")
	f.Contains(fetch(f, http.MethodPut, "https://"+node+":8042/api/v1/drain", owner.Secret, ""), "status 403")
	f.As(other, "app", "kill", app).Fails(1, "belongs to bin")
	f.As(other, "app", "logs", app).Fails(1, "belongs to bin")
	f.As(other, "token", "revoke", fmt.Sprint(owner.ID)).Fails(1, "daemon has no token")
	f.As(other, "token", "issue").Fails(1, "only on the RM's own host")
	f.As(other, "rm", "reload").Fails(1, "administrators")

	// The wrong protocol.
	masterFile, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", f.MasterPID()))
	f.Refused(listApps(plainClient(f, rm, "", tokenIn(f, masterFile+"/container_tokens", token.KindMaster))), "not a client token")
	_, err := yarn.Allocate.Call(t.Context(), plainClient(f, harness.RMHost+":8030", "", ownersToken), &pb.AllocateRequest{})
	f.Equal(ipc.InvalidToken.Matches(err), true)
	_, err = yarn.StopContainers.Call(t.Context(), plainClient(f, node+":8041", "", ownersToken), &pb.ContainerIds{})
	f.Equal(ipc.InvalidToken.Matches(err), true)
	_, err = yarn.RegisterNode.Call(t.Context(), plainClient(f, harness.RMHost+":8031", "", ownersToken), &pb.RegisterNodeRequest{})
	f.Refused(err, "takes no tokens")
	_, err = yarn.Allocate.Call(t.Context(), plainClient(f, rm, "", ownersToken), &pb.AllocateRequest{})
	f.Refused(err, "on this port")
	f.Contains(fetch(f, http.MethodGet, rmWeb+"/metrics", f.JoinToken(), ""), "status 401")

	// Revoked, also for a connection that is open, and after a restart.
	open := plainClient(f, rm, "", ownersToken)
	f.Must(listApps(open))
	f.Admin("token", "revoke", fmt.Sprint(owner.ID)).Exits(0)
	f.Refused(listApps(open), "revoked")
	f.Contains(fetch(f, http.MethodGet, log, owner.Secret, ""), "status 401", "revoked")
	f.Head.Daemon.Stop()
	f.StartRM()
	f.As(owner, "app", "kill", app).Fails(1, "revoked")
	f.Contains(fetch(f, http.MethodGet, rmWeb+"/ws/v1/cluster/apps/"+app+"/state", other.Secret, ""), `status 200 {"state":"RUNNING"}`)
}

func TestListsLetOthersReadAndKillOnEveryHost(t *testing.T) {
	f := harness.NewCluster(t, 1, "yarn.acl.enable", "true", "yarn.admin.acl", " root", harness.CapacityRoot+"default.acl_administer_queue", " daemon",
		harness.CapacityRoot+"acl_submit_applications", " ", harness.CapacityRoot+"default.acl_submit_applications", harness.User)
	stranger, administrator := f.Login("stranger"), f.Login("daemon")
	app, log := startSecret(f, f.Login(harness.User))
	f.As(stranger, "run", "--", "true").Fails(125, "stranger", "root.default")
	f.Contains(fetch(f, http.MethodGet, log, stranger.Secret, ""), "status 403")
	f.Contains(f.As(administrator, "app", "logs", app).Output(), "secret of bin")
	f.As(administrator, "node", "drain", "--node", f.Workers[0].IP).Fails(1, "administrators")
	f.As(f.Login("root"), "node", "drain", "--node", f.Workers[0].IP).Exits(0)
	f.As(administrator, "app", "kill", app).Exits(0)
}

func TestNodesOnOtherHostsNeedACertificate(t *testing.T) {
	f := harness.NewCluster(t, 0)
	worker, intruder, toRM := f.AddHost(), f.AddHost(), "-Dyarn.resourcemanager.hostname="+harness.RMHost
	intruder.StartNode(toRM).Exits(1).Prints("--join", 1).Prints("nmd.auth=simple", 1)
	intruder.StartNode(toRM, "-Dnmd.auth=simple").Exits(1).Prints("it has no certificate", 1)
	secured := &ipc.Client{Address: harness.RMHost + ":8031", Dial: func(ctx context.Context, address string) (net.Conn, error) {
		conn, err := intruder.Dial(ctx, address)
		return tls.Client(conn, &tls.Config{InsecureSkipVerify: true}), err
	}}
	defer secured.Close()
	_, err := yarn.RegisterNode.Call(t.Context(), secured, &pb.RegisterNodeRequest{})
	f.Refused(err, "it has no certificate")

	joinToken := f.JoinToken()
	forOthers, err := rmapi.ParseInvitation(joinToken)
	f.Must(err)
	forOthers.Pin[0]++
	intruder.StartNode("--join", forOthers.String()).Fails(1, "not from this cluster's CA")
	intruder.StartNode("--join", joinToken[:len(joinToken)-3]).Fails(1, "join token")
	worker.StartNode("--join", joinToken).Ready("node")
	intruder.StartNode("--join", joinToken).Fails(1, "used up")
	f.Equal(f.StateOf(intruder)(), "unknown")
	worker.Daemon.Stop()
	worker.StartNode("--join", joinToken).Ready("node") // as a unit would, every time

	f.Contains(worker.Nmd("node", "reload").Output(), "nothing has changed")

	// A node on the RM's own host needs no token, and other hosts can still call it.
	f.Admin("node", "--dir", f.Path("head"), harness.VCores(1), harness.AdmitsUser).Ready("node")
	hosts := f.As(f.Login(harness.User), "run", "-n", "3", "--", "sh", "-c", "echo on $NM_HOST; "+f.Until("gate")).Prints("on 192", 3)
	f.Write("gate", "")
	f.Contains(hosts.Output(), "on "+harness.RMHost+"\n", "on "+worker.IP+"\n")

	var tokens []rmapi.Token
	f.Admin("token", "list", "--json").Decode(&tokens)
	f.Equal(tokens[0].Kind+" "+tokens[0].Holder, "node "+worker.IP+":8041")
	f.Admin("token", "revoke", fmt.Sprint(tokens[0].ID)).Exits(0)
	worker.Daemon.Exits(1).Prints("revoked", 1)
	worker.StartNode().Exits(1).Prints("revoked", 1)
	f.Equal(f.StateOf(worker)(), "DECOMMISSIONED")
}

func TestSimpleAuthenticationTrustsAnyNameAndGivesItNoRights(t *testing.T) {
	f := harness.NewCluster(t, 0, "nmd.auth", "simple")
	worker, flags := f.AddHost(), []string{"-Dyarn.resourcemanager.hostname=" + harness.RMHost, "-Dnmd.auth=simple"}
	f.Head.Nmd("node", "--dir", f.Path("strict"), flags[0]).Exits(1).Prints("needs nmd.auth=simple too", 1)
	f.Contains(f.Desk.Nmd("node", "list", flags[0], flags[1]).Output(), "SHUTDOWN")
	worker.StartNode(flags...).Ready("node")
	f.Env = append(f.Env, "HADOOP_USER_NAME=anyone")
	f.Equal(f.Desk.Nmd("run", flags[0], flags[1], "--", "sh", "-c", "echo $USER as $(id -un)").Output(), "anyone as nobody\n")
	f.Must(os.Chmod(f.Write("private", "root's"), 0o600))
	f.Env = append(f.Env, "HADOOP_USER_NAME=root")
	f.Desk.Nmd("run", flags[0], flags[1], "--file", f.Path("private"), "--", "true").Exits(125).Prints("permission denied", 1)
	f.Desk.Nmd("token", "issue", flags[0], flags[1]).Exits(1).Prints("only on the RM's own host", 1)
}
