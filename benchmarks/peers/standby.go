package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nmd/nmd/benchmarks/internal/report"
	"github.com/nmd/nmd/benchmarks/internal/rig"
	"github.com/nmd/nmd/internal/testenv/etcdpeer"
	"github.com/nmd/nmd/internal/testenv/hadooppeer"
	"github.com/nmd/nmd/internal/testenv/simulated"
	"github.com/nmd/nmd/internal/worker/config"
)

const (
	onFiles report.Side = "bbolt"
	// takeoverApps keep asking at a light load, so that a takeover shows as a gap in the grants.
	takeoverApps     = 10
	takeoverPatience = 2 * time.Minute
	takeoverPoll     = 5 * time.Millisecond
	// settleTime lets all nodes report to an RM, and a restarted one enter the election.
	settleTime = 3 * time.Second
)

var rmIDs = []string{"a", "b"}

// pair is two RMs of one side, and what elects between them.
type pair struct {
	*cluster
	rms      [2]daemon
	electors []*exec.Cmd
	fleet    *simulated.Cluster
}

// takeover measures how long nothing is granted when the leader changes.
func (b *bench) takeover(ctx context.Context) error {
	death := b.Add("Grants resume after the leader's death (s)",
		report.Target{AtMost: 5}, report.Target{Peer: report.Hadoop})
	stepDown := b.Add("Grants resume after a step-down (s)", report.Target{AtMost: 1})
	for _, s := range []report.Side{report.Own, report.Hadoop} {
		if err := b.takeovers(ctx, s, death, stepDown); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	return nil
}

func (b *bench) takeovers(ctx context.Context, s report.Side, death, stepDown *report.Row) error {
	p := &pair{cluster: &cluster{bench: b, side: s}}
	defer p.close()
	if err := p.start(ctx); err != nil {
		return err
	}
	for range *report.Rounds {
		leader, err := p.settle()
		if err != nil {
			return err
		}
		gap, err := p.gapAfter(func() error { return syscall.Kill(p.rms[leader].pid, syscall.SIGKILL) })
		p.rms[leader].end()
		if err := errors.Join(err, p.startOne(ctx, leader)); err != nil {
			return err
		}
		death.Note(s, gap.Seconds())
		if s == report.Hadoop {
			continue
		}
		if _, err := p.settle(); err != nil {
			return err
		}
		gap, err = p.gapAfter(p.stepDown)
		if err != nil {
			return err
		}
		stepDown.Note(s, gap.Seconds())
	}
	return nil
}

func (p *pair) start(ctx context.Context) (err error) {
	if p.dir, err = os.MkdirTemp(p.Dir, "pair-"); err != nil {
		return err
	}
	settings := map[string]string{config.HighAvailability.Name: "true", config.RMIDs.Name: strings.Join(rmIDs, ",")}
	all := map[config.Key[string]]string{}
	for _, key := range append(config.Addresses[:4:4], config.RMAdminAddress) {
		addresses := []string{rig.FreeAddress(), rig.FreeAddress()}
		settings[key.Name+".a"], settings[key.Name+".b"] = addresses[0], addresses[1]
		all[key] = strings.Join(addresses, ",")
	}
	p.address = simulated.RM{
		Client: all[config.RMClientAddress], Scheduler: all[config.RMSchedulerAddress],
		Tracker: all[config.RMTrackerAddress],
	}
	for name, value := range settings {
		p.settings = append(p.settings, name, value)
	}
	if p.side == report.Hadoop {
		err = p.startZooKeeper()
	} else {
		var store string
		store, p.electors, err = startEtcd(p.dir)
		p.settings = append(p.settings, config.RMStore.Name, store)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(p.startOne(ctx, 0), p.startOne(ctx, 1)); err != nil {
		return err
	}
	return p.startLoad(ctx)
}

func (p *pair) startLoad(ctx context.Context) error {
	p.fleet = simulated.New(ctx, p.address)
	if _, err := p.settle(); err != nil {
		return err
	}
	if err := p.fleet.AddNodes(*loadNodes, simulatedNode); err != nil {
		return err
	}
	p.fleet.StartHeartbeats()
	app := loadApp
	app.Containers = 5
	for range takeoverApps {
		if _, err := p.fleet.Submit(app); err != nil {
			return err
		}
	}
	return nil
}

func startEtcd(dir string) (url string, processes []*exec.Cmd, _ error) {
	members := make([]etcdpeer.Member, 3)
	for i := range members {
		members[i] = etcdpeer.Member{Clients: rig.FreeAddress(), Peers: rig.FreeAddress()}
	}
	for i := range members {
		process := exec.Command(etcdpeer.Program, etcdpeer.Arguments(dir, members, i, "http")...)
		if err := process.Start(); err != nil {
			return "", processes, err
		}
		processes = append(processes, process)
	}
	return etcdpeer.URL(members), processes, nil
}

// startZooKeeper starts one server, with sessions as long as nmd's lease. Hadoop's default is 10 s.
func (p *pair) startZooKeeper() (err error) {
	if p.home, err = hadooppeer.New(p.dir, rig.FreeAddress); err != nil {
		return err
	}
	address := rig.FreeAddress()
	_, port, _ := net.SplitHostPort(address)
	err = errors.Join(p.home.Write("log4j.properties", hadoopLogging), p.home.Write("zoo.cfg", fmt.Sprintf(
		"tickTime=500\ndataDir=%s/zookeeper\nclientPortAddress=127.0.0.1\nclientPort=%s\nadmin.enableServer=false\n",
		p.dir, port)), p.home.Set(slices.Concat(hadoopTuning, p.settings, []string{
		"hadoop.zk.address", address, "hadoop.zk.timeout-ms", "3000", "yarn.resourcemanager.cluster-id", "benchmark",
		"yarn.resourcemanager.recovery.enabled", "true",
		"yarn.resourcemanager.store.class", "org.apache.hadoop.yarn.server.resourcemanager.recovery.ZKRMStateStore",
	})...))
	if err != nil {
		return err
	}
	server := exec.Command(hadooppeer.Java, "-cp", p.home.ClassPath(),
		"org.apache.zookeeper.server.ZooKeeperServerMain", filepath.Join(p.home.Conf, "zoo.cfg"))
	if err := server.Start(); err != nil {
		return err
	}
	p.electors = append(p.electors, server)
	return nil
}

func (p *pair) startOne(ctx context.Context, i int) (err error) {
	id := config.RMID.To(rmIDs[i])
	if p.side == report.Hadoop {
		role := hadooppeer.Role{Class: hadooppeer.ResourceManager.Class, Ready: "standby state"}
		p.rms[i], err = p.startHadoop(ctx, role, "-Xmx2g", "-D"+id)
		return err
	}
	own := *p.cluster
	own.dir, own.address.Tracker = filepath.Join(p.dir, rmIDs[i]), ""
	p.rms[i], err = own.startOwn(p.Binary, "rm", id)
	return err
}

// settle returns which RM leads. On both sides that is the one whose port for clients is open.
func (p *pair) settle() (leader int, _ error) {
	for began := time.Now(); time.Since(began) < takeoverPatience; {
		time.Sleep(settleTime)
		if i := slices.IndexFunc(strings.Split(p.address.Client, ","), rig.IsOpen); i >= 0 {
			return i, p.fleet.Err()
		}
	}
	return 0, errors.New("neither RM leads")
}

func (p *pair) stepDown() error {
	args := []string{"rm", "step-down"}
	for setting := range slices.Chunk(p.settings, 2) {
		args = append(args, "-D", setting[0]+"="+setting[1])
	}
	if output, err := exec.Command(p.Binary, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// gapAfter returns the time from the start of a fault until a master has a container from the next leader.
func (p *pair) gapAfter(fault func() error) (time.Duration, error) {
	began, before := time.Now(), p.fleet.GrantsAfterTakeover.Load()
	if err := fault(); err != nil {
		return 0, err
	}
	for p.fleet.GrantsAfterTakeover.Load() == before {
		if err := p.fleet.Err(); err != nil || time.Since(began) > takeoverPatience {
			return 0, errors.Join(errors.New("no RM has taken over"), err)
		}
		time.Sleep(takeoverPoll)
	}
	return time.Since(began), nil
}

func (p *pair) close() {
	if p.fleet != nil {
		_ = p.fleet.Close() // Each round has reported what went wrong.
	}
	for i := range p.rms {
		p.rms[i].end()
	}
	killAll(p.electors)
	p.cluster.close()
}

func killAll(processes []*exec.Cmd) {
	for _, process := range processes {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
}

// allocationsOnEtcd offers an RM on each store more than it can grant.
func (b *bench) allocationsOnEtcd(ctx context.Context) error {
	store, members, err := startEtcd(b.Dir)
	defer killAll(members)
	if err != nil {
		return err
	}
	var own, files loadedRM
	defer own.close()
	defer files.close()
	err = errors.Join(files.start(ctx, b, report.Own), own.start(ctx, b, report.Own, config.RMStore.Name, store))
	if err != nil {
		return err
	}
	row := b.Add("Allocations on etcd (a second)", report.Target{Peer: onFiles, AtLeast: 0.8})
	for range *report.Rounds {
		inEtcd, etcdErr := own.offer(endlessRate)
		inFiles, filesErr := files.offer(endlessRate)
		if err := errors.Join(etcdErr, filesErr); err != nil {
			return err
		}
		row.Note(report.Own, inEtcd.rate)
		row.Note(onFiles, inFiles.rate)
	}
	return nil
}
