// Package protect reads and writes the kernel's files with which a node keeps a disk fast for latency containers, and
// holds a container's memory.
package protect

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nmd/nmd/internal/host/files"
	"github.com/nmd/nmd/isolation"
)

// favouredWeight is the most that BFQ takes, and ten times the kernel's own.
const favouredWeight = "1000"

// unreachableOperations is more than any disk does in a second.
const unreachableOperations = "1000000000"

// Device is a whole disk.
type Device struct{ Major, Minor uint32 }

func (d Device) String() string { return fmt.Sprintf("%d:%d", d.Major, d.Minor) }

// Service returns how many reads and writes the disk has ended, and how long they took together.
func (d Device) Service() (operations int64, waited time.Duration, _ error) {
	text, err := files.Read("/sys/dev/block/" + d.String() + "/stat")
	if err != nil {
		return 0, 0, err
	}
	var reads, readMs, writes, writeMs, other int64
	_, err = fmt.Sscan(string(text), &reads, &other, &other, &readMs, &writes, &other, &other, &writeMs)
	return reads + writes, time.Duration(readMs+writeMs) * time.Millisecond, err
}

// Counts are what a cgroup has asked of one disk.
type Counts struct{ ReadBytes, WrittenBytes, Reads, Writes int64 }

// StartCounting makes the kernel count what a cgroup asks of a disk. On cgroup v1 some kernels, such as 6.1, count only
// requests that a throttle applies to, so each direction that has no limit of operations gets one that is out of reach.
func StartCounting(cgroup isolation.Cgroup, d Device) (err error) {
	dir := cgroup.V1["blkio"]
	if dir == "" {
		return nil
	}
	for _, name := range []string{"blkio.throttle.read_iops_device", "blkio.throttle.write_iops_device"} {
		rules, readErr := files.Read(dir + "/" + name)
		if readErr == nil && !strings.Contains("\n"+string(rules), "\n"+d.String()+" ") {
			err = cmp.Or(err, write(dir, name, d.String()+" "+unreachableOperations))
		}
	}
	return err
}

// CountsOf returns nothing for a cgroup that has gone. See StartCounting.
func CountsOf(cgroup isolation.Cgroup) map[Device]Counts {
	read := func(path string) string {
		text, _ := files.Read(path)
		return string(text)
	}
	if dir := cgroup.V1["blkio"]; dir != "" {
		return parseV1(read(dir+"/blkio.throttle.io_service_bytes"), read(dir+"/blkio.throttle.io_serviced"))
	}
	return parseV2(read(cgroup.Unified + "/io.stat"))
}

func parseV1(bytes, operations string) map[Device]Counts {
	all := map[Device]Counts{}
	for i, text := range []string{bytes, operations} {
		for line := range strings.Lines(text) {
			var d Device
			var kind string
			var count int64
			if _, err := fmt.Sscanf(line, "%d:%d %s %d", &d.Major, &d.Minor, &kind, &count); err != nil {
				continue
			}
			c := all[d]
			switch kind {
			case "Read":
				*[]*int64{&c.ReadBytes, &c.Reads}[i] = count
			case "Write":
				*[]*int64{&c.WrittenBytes, &c.Writes}[i] = count
			}
			all[d] = c
		}
	}
	return all
}

func parseV2(text string) map[Device]Counts {
	all := map[Device]Counts{}
	for line := range strings.Lines(text) {
		var d Device
		var c Counts
		const format = "%d:%d rbytes=%d wbytes=%d rios=%d wios=%d"
		_, err := fmt.Sscanf(line, format, &d.Major, &d.Minor, &c.ReadBytes, &c.WrittenBytes, &c.Reads, &c.Writes)
		if err == nil {
			all[d] = c
		}
	}
	return all
}

// Favour gives a group the larger part of each contended disk whose scheduler heeds weights.
func Favour(group isolation.Cgroup) error {
	dir := cmp.Or(group.V1["blkio"], group.Unified)
	return errors.Join(write(dir, "blkio.bfq.weight", favouredWeight), write(dir, "io.bfq.weight", favouredWeight),
		write(dir, "io.weight", favouredWeight))
}

// HasIOLatency reports whether the kernel itself can hold a group's siblings back for it.
func HasIOLatency(group isolation.Cgroup) bool {
	_, err := os.Stat(group.Unified + "/io.latency")
	return group.Unified != "" && err == nil
}

// SetIOLatency has it do so. A target of 0 ends that.
func SetIOLatency(group isolation.Cgroup, disk Device, target time.Duration) error {
	return write(group.Unified, "io.latency", disk.String()+" target="+numberOrMax(target.Microseconds()))
}

// ProtectedBytes returns a cgroup's memory.low, or 0 where there is none.
func ProtectedBytes(cgroup isolation.Cgroup) int64 {
	if cgroup.Unified == "" {
		return 0
	}
	text, _ := files.Read(cgroup.Unified + "/memory.low")
	bytes, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return bytes
}

// HoldMemory has a cgroup give up cache, and then wait, before it grows past a size. With 0 it lets go. It does nothing
// on cgroup v1, which can only kill at a limit.
func HoldMemory(cgroup isolation.Cgroup, bytes int64) error {
	return write(cgroup.Unified, "memory.high", numberOrMax(bytes))
}

func numberOrMax(number int64) string {
	if number == 0 {
		return "max"
	}
	return strconv.FormatInt(number, 10)
}

// write skips a file that this kernel lacks, or whose cgroup has gone.
func write(dir, name, value string) error {
	if dir == "" {
		return nil
	}
	err := files.Write(dir+"/"+name, syscall.O_TRUNC, []byte(value))
	if err == nil || IsGone(err) || errors.Is(err, syscall.EOPNOTSUPP) {
		return nil
	}
	return fmt.Errorf("set %s: %w", name, err)
}

// IsGone reports whether an error says only that a cgroup has been removed.
func IsGone(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV) }
