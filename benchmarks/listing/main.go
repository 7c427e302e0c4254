// Command listing times the console's requests to a real RM that remembers many applications, while simulated nodes
// and masters keep it scheduling. Each time is the caller's over loopback, so the server's own is less.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/nmd/nmd/benchmarks/internal/report"
	"github.com/nmd/nmd/benchmarks/internal/rig"
	"github.com/nmd/nmd/internal/testenv/simulated"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/rmapi"
)

const (
	targetMs = 200
	// A round's sample is the slowest of so many requests.
	requestsPerRound = 3
	// One task in so many fails.
	failEvery = 1000
	queue     = "default"
	busyApps  = 10
)

var (
	apps  = flag.Int("apps", 50_000, "how many ended applications the RM remembers")
	nodes = flag.Int("nodes", 1000, "how many nodes to simulate")
	tasks = flag.Int("tasks", 10_000, "how many tasks the job has")

	taskSize = simulated.Size{MemoryMiB: 1024, VCores: 1}
	// These ask again for each container that ends. Its life is short, so that even one round sees grants.
	busyApp = simulated.App{User: "busy", Queue: queue, Containers: 5, Size: taskSize, Lifetime: 100 * time.Millisecond}
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "listing:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	own, err := rig.New()
	defer os.RemoveAll(own.Dir)
	if err != nil {
		return err
	}
	scheduler := rig.FreeAddress()
	remembered := config.MaxFinishedApps.To(strconv.Itoa(*apps + 1))
	rm, err := own.Start("rm", remembered, config.RMSchedulerAddress.To(scheduler))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rm.Stop()) }()
	addresses := simulated.RM{Client: rm.Facts["rm"], Scheduler: scheduler, Tracker: rm.Facts["tracker"]}
	b := bench{web: rm.Facts["web"], cluster: simulated.New(context.Background(), addresses)}
	defer func() { err = errors.Join(err, b.cluster.Close()) }()
	if err := b.measure(); err != nil {
		return err
	}
	return b.table.Print()
}

type bench struct {
	web     string
	cluster *simulated.Cluster
	table   report.Table
}

// A request must have at least so many matches, so that an empty reply cannot pass for a fast one.
type request struct {
	what, path string
	matches    int
}

func (b *bench) populate() (*simulated.Job, error) {
	log.Printf("submitting and killing %d applications", *apps)
	if err := b.cluster.AddEndedApps(*apps, queue); err != nil {
		return nil, err
	}
	log.Printf("starting %d nodes and a job of %d tasks", *nodes, *tasks)
	if err := b.cluster.AddNodes(*nodes, simulated.Size{MemoryMiB: 64 << 10, VCores: 64}); err != nil {
		return nil, err
	}
	b.cluster.StartHeartbeats()
	train := simulated.App{User: "ana", Queue: queue, Containers: *tasks, Size: taskSize}
	job, err := b.cluster.StartJob(train, "train")
	for i := 0; i < busyApps && err == nil; i++ {
		_, err = b.cluster.Submit(busyApp)
	}
	return job, err
}

func (b *bench) measure() error {
	job, err := b.populate()
	if err != nil {
		return err
	}
	jobPage := rmapi.AppsPath + "/" + job.ID.String() + "/tasks"
	began, grants := time.Now(), b.cluster.Grants.Load()
	err = b.timeAll(
		request{"A list of applications", rmapi.AppsPath, *apps},
		request{"Its last page by name", fmt.Sprint(rmapi.AppsPath, "?sort=name&offset=", *apps-1), *apps},
		request{"A search of applications", rmapi.AppsPath + "?q=Report+user1", 1},
		request{"The page of a running job, found by name", rmapi.AppsPath + "/train/tasks", *tasks},
		request{"A list of all running containers", rmapi.ContainersPath, *tasks},
		request{"A list of nodes", rmapi.NodesPath + "?sort=-memory", *nodes},
		request{"The overview", rmapi.OverviewPath, 0},
	)
	if err != nil {
		return err
	}
	rate := float64(b.cluster.Grants.Load()-grants) / time.Since(began).Seconds()
	if rate == 0 {
		return errors.New("the RM granted nothing while it was listing")
	}
	err = job.End(func(task int) int32 { return map[bool]int32{true: 1}[task%failEvery == failEvery-1] })
	if err != nil {
		return err
	}
	err = b.timeAll(
		request{"The page of an ended job", jobPage, *tasks},
		request{"Its failed tasks", jobPage + "?state=failed", *tasks / failEvery},
	)
	b.table.Add("Containers granted meanwhile (a second)").Note(report.Own, rate)
	return err
}

func (b *bench) timeAll(requests ...request) error {
	for _, r := range requests {
		log.Print("timing ", r.path)
		row := b.table.Add(r.what+" (ms)", report.Target{AtMost: targetMs})
		for range *report.Rounds {
			var slowest time.Duration
			for range requestsPerRound {
				took, err := b.timeOne(r)
				if err != nil {
					return fmt.Errorf("%s: %w", r.path, err)
				}
				slowest = max(slowest, took)
			}
			row.Note(report.Own, 1000*slowest.Seconds())
		}
	}
	return nil
}

func (b *bench) timeOne(r request) (time.Duration, error) {
	get, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+b.web+r.path, nil)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	response, err := http.DefaultClient.Do(get)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	var page rmapi.Page
	err = json.NewDecoder(response.Body).Decode(&page)
	if err == nil && (response.StatusCode != http.StatusOK || page.Total < r.matches) {
		err = fmt.Errorf("got %s with %d matches, and want %d", response.Status, page.Total, r.matches)
	}
	return time.Since(began), err
}
