//go:build suite

package isolation

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/nmd/nmd/e2e/harness"
)

const mib = 1 << 20

var smallNode = []string{harness.VCores(4), "-Dyarn.nodemanager.resource.memory-mb=640", "-Dnmd.memory.max-factor=8"}

// holding is a script that takes some memory once a file exists, and keeps it until another does.
func holding(s *harness.Sandbox, mebibytes int, from, until string) string {
	return fmt.Sprintf("%s%s -bytes %d -gate %s alloc", s.Until(from), harness.Workload, mebibytes*mib, s.Path(until))
}

func cgroupOf(s *harness.Sandbox, task harness.Task, controller string) harness.Cgroup {
	s.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(s.Shell(`cat "$1"`, s.Path("pids/"+task.ID))))
	s.Must(err)
	return s.CgroupOf(pid, controller)
}

// start runs a script whose cgroup can be found.
func start(s *harness.Sandbox, script string, flags ...string) harness.Task {
	s.Helper()
	task := s.Task("echo $$ >"+s.SharedDir("pids")+"/$CONTAINER_ID; echo found; "+script, flags...)
	task.Prints("found\n", 1)
	return task
}

func TestContainerPassesItsBookingOnlyWithLeave(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Write("open", "")
	run := func(flags ...string) *harness.Process {
		flags = append([]string{"run", "--memory", "64M", "--memory-max", "256M"}, flags...)
		return s.Nmd(append(flags, "--", "sh", "-c", holding(s, 100, "open", "open"))...)
	}
	s.Contains(run().Exits(137).Stderr.String(), "it may use 64 MiB of memory and not 256 MiB, by nmd.memory.max-factor")
	run("-Dnmd.memory.max-factor=4").Exits(0)
	s.Contains(run("-Dnmd.memory.max-factor=1.5").Exits(137).Stderr.String(), "limit 96 MiB")
}

func TestBorrowerMakesWayForAnOwnerWithOrWithoutTheDaemon(t *testing.T) {
	for _, isDown := range []bool{false, true} {
		t.Run(fmt.Sprint("down=", isDown), func(t *testing.T) {
			s := harness.NewAsRoot(t)
			w := s.Worker(smallNode...)
			borrower := s.Task(harness.Victim(290), "--memory", "64M", "--memory-max", "384M")
			borrower.Prints("holding", 1)
			// It is the larger, so the kernel would otherwise choose it. With the daemon it stays below the ceiling.
			size := map[bool]int{false: 335, true: 400}[isDown]
			owner := s.Task(holding(s, size, "grow", "end"), "--memory", "448M")
			if isDown {
				w.Down(syscall.SIGKILL)
			}
			s.Write("grow", "")
			borrower.AwaitExit()
			if isDown {
				w.Up()
			}
			cause := map[bool]string{false: "had no room left for", true: "the node ran out"}[isDown]
			s.Contains(borrower.Exits(137).Stderr.String(), cause)
			s.Write("end", "")
			owner.Exits(0)
		})
	}
}

func TestBorrowerStallsWhileItsNodeIsShortAndThenGoesOnOnV2(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Worker(smallNode...)
	s.Write("now", "")
	borrower := start(s, holding(s, 200, "now", "end")+" & "+holding(s, 60, "more", "end"), "--memory", "64M", "--memory-max", "512M")
	borrower.Prints("holding", 1)
	owner := s.Task(holding(s, 374, "now", "shrink"), "--memory", "448M")
	cgroup := cgroupOf(s, borrower, "memory")
	s.Eventually("the hold", func() string { return strings.Trim(cgroup.Read("memory.high"), "0123456789") })
	s.Write("more", "")
	s.Reaches("times that it was stalled", func() float64 { return cgroup.Counter("memory.events", "high") }, 1)
	s.Write("shrink", "")
	owner.Exits(0)
	borrower.Prints("holding", 2)
	s.Equal(cgroup.Read("memory.high"), "max")
	s.Write("end", "")
	borrower.Exits(0)
}

// Both read more cache than the ceiling leaves them, and the hog reads its own again and again.
func cacheBesideAHog(s *harness.Sandbox, class string) (service, hog harness.Cgroup) {
	s.Helper()
	const fill = "truncate -s %dM file; cat file >/dev/null; echo read; "
	reader := start(s, fmt.Sprintf(fill, 80)+s.Until("again")+"while :; do cat file >/dev/null; sleep 1; done",
		"--memory", "128M", "--class", class)
	reader.Prints("read\n", 1)
	service = cgroupOf(s, reader, "memory")
	if class == "latency" && strings.Contains(s.Name(), "OnV2") {
		s.Becomes(func() string { return service.Read("memory.low") }, strconv.Itoa(128*mib))
	}
	other := start(s, fmt.Sprintf(fill, 400)+"exec sleep 600", "--memory", "512M")
	other.Prints("read\n", 1)
	return service, cgroupOf(s, other, "memory")
}

func TestLatencyContainerKeepsItsCacheWhereABatchOneLosesItOnV2(t *testing.T) {
	for class, isKept := range map[string]bool{"latency": true, "batch": false} {
		t.Run(class, func(t *testing.T) {
			s := harness.NewAsRoot(t)
			s.Worker(harness.VCores(4), "-Dyarn.nodemanager.resource.memory-mb=1024", "-Dnmd.memory.ceiling-mb=200")
			service, _ := cacheBesideAHog(s, class)
			if cached := service.Counter("memory.stat", "file") / mib; isKept {
				s.AtLeast("MiB of its 80 that are still cached", cached, 79)
			} else {
				s.AtMost("MiB of its 80 that are still cached", cached, 60)
			}
		})
	}
}

func TestBatchCacheIsDroppedForALatencyContainerThatMissesItsOwnOnV1(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Worker(harness.VCores(4), "-Dyarn.nodemanager.resource.memory-mb=1024", "-Dnmd.memory.ceiling-mb=200")
	_, hog := cacheBesideAHog(s, "latency")
	cached := func() float64 { return hog.Counter("memory.stat", "cache") / mib }
	s.AtLeast("MiB that the hog has cached", cached(), 100)
	s.Write("again", "")
	s.Reaches("MiB that it has given up", func() float64 { return 100 - cached() }, 90)
}

func TestAdviseSizesMemory(t *testing.T) {
	s := harness.NewAsRoot(t)
	s.Worker(harness.SampleOften, harness.VCores(4))
	s.Write("now", "")
	advise := func(app string) func() string { return func() string { return s.Nmd("cpu", "advise", app).Output() } }
	streams := s.Task("truncate -s 600M file; cat file >/dev/null; "+holding(s, 60, "now", "end"), "--memory", "512M")
	killed := s.Nmd("run", "--json", "--memory", "64M", "--", "sh", "-c", holding(s, 100, "now", "now")).Exits(137)
	s.Contains(advise(killed.Summary().ID)(), "short: 1 container ran out of memory", "--memory 128M")
	s.Becomes(advise(streams.App()), "--memory 128M, which frees 384 MiB")
	s.Write("end", "")
	streams.Exits(0)
}
