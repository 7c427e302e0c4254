package node

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nmd/nmd/internal/core/ioguard"
	"github.com/nmd/nmd/internal/worker/config"
	"github.com/nmd/nmd/internal/worker/node/disks"
	"github.com/nmd/nmd/internal/worker/node/protect"
	"github.com/nmd/nmd/internal/worker/node/store"
	"github.com/nmd/nmd/isolation"
)

// diskProtection is what the protector knows of the disks that hold local dirs.
type diskProtection struct {
	// target is the one that the disks were set up for. It is nil at first.
	target *time.Duration
	// guards are empty without a target, and where the kernel keeps it.
	guards map[protect.Device]*guardedDisk
	readAt time.Time
	counts map[protectedRun]map[protect.Device]protect.Counts
	// caps are what each container has been given. What is missing is not known.
	caps map[protectedRun][]isolation.Disk
}

type guardedDisk struct {
	ioguard.Guard
	operations int64
	waited     time.Duration
}

// checkIOLatency fails if the configuration has a target that the node cannot keep.
func (l *limiter) checkIOLatency(conf *config.Config) error {
	if config.IOLatencyTarget.In(conf) == 0 || l.tree == nil {
		return nil
	}
	err := l.executors.enforceable(isolation.Limits{Disks: []isolation.Disk{{ReadBPS: 1}}})
	if err == nil {
		_, err = l.localDisks()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", config.IOLatencyTarget.Name, err)
	}
	return nil
}

// localDisks returns each with no throttle.
func (l *limiter) localDisks() ([]isolation.Disk, error) {
	return disks.Throttle(l.checks.localDirs.Usable(), isolation.Disk{})
}

func (p *protector) protectDisks(conf *config.Config, all []guarded) (err error) {
	d := &p.disks
	if target := config.IOLatencyTarget.In(conf); d.target == nil || *d.target != target {
		err = p.setUpDisks(target)
		d.target = &target
	}
	if len(d.guards) > 0 && time.Since(d.readAt) >= protectorsQuickPause/2 {
		err = cmp.Or(err, d.step(all))
	}
	return cmp.Or(err, p.applyCaps(all))
}

func (p *protector) setUpDisks(target time.Duration) error {
	p.disks.guards = map[protect.Device]*guardedDisk{}
	group := p.limiter.tree.Latency()
	byKernel := protect.HasIOLatency(group)
	if target == 0 && !byKernel {
		return nil
	}
	local, err := p.limiter.localDisks()
	if target == 0 {
		err = nil // What is on no disk has had no target.
	}
	for _, disk := range local {
		device := protect.Device{Major: disk.Major, Minor: disk.Minor}
		if byKernel {
			err = cmp.Or(err, protect.SetIOLatency(group, device, target))
		} else {
			p.disks.guards[device] = &guardedDisk{}
		}
	}
	return err
}

// step reads batch containers only while a latency one is using a disk.
func (d *diskProtection) step(all []guarded) (err error) {
	length, earlier := time.Since(d.readAt), d.counts
	d.readAt, d.counts = time.Now(), map[protectedRun]map[protect.Device]protect.Counts{}
	highest := func(ofLatency bool) map[protect.Device]ioguard.Rates {
		rates := map[protect.Device]ioguard.Rates{}
		for _, c := range all {
			if c.isLatency != ofLatency {
				continue
			}
			// This is done each time, since a change of a container's limits can undo it.
			for device := range d.guards {
				err = cmp.Or(err, protect.StartCounting(c.cgroup, device))
			}
			before, isKnown := earlier[c.protectedRun]
			d.counts[c.protectedRun] = protect.CountsOf(c.cgroup)
			for device, now := range d.counts[c.protectedRun] {
				if isKnown {
					rates[device] = rates[device].Max(ratesBetween(before[device], now, length))
				}
			}
		}
		return rates
	}
	latency := highest(true)
	var batch map[protect.Device]ioguard.Rates
	for device, g := range d.guards {
		byLatency := latency[device] != ioguard.Rates{}
		if batch == nil && (byLatency || g.IsGuarding()) {
			batch = highest(false)
		}
		operations, waited, readErr := device.Service()
		err = cmp.Or(err, readErr)
		g.Step(*d.target, ioguard.Reading{
			Length: length, Operations: operations - g.operations, Waited: waited - g.waited, ByLatency: byLatency,
		}, batch[device])
		g.operations, g.waited = operations, waited
	}
	return err
}

func ratesBetween(before, now protect.Counts, length time.Duration) ioguard.Rates {
	rate := func(before, now int64) float64 { return float64(max(now-before, 0)) / length.Seconds() }
	return ioguard.Rates{
		ReadBytes: rate(before.ReadBytes, now.ReadBytes), WrittenBytes: rate(before.WrittenBytes, now.WrittenBytes),
		Reads: rate(before.Reads, now.Reads), Writes: rate(before.Writes, now.Writes),
	}
}

// applyCaps gives each batch container the tighter of its own throttles and the guards' caps.
func (p *protector) applyCaps(all []guarded) (err error) {
	hasService := slices.ContainsFunc(all, func(c guarded) bool { return c.isLatency })
	isCapping := false
	for _, g := range p.disks.guards {
		// The protector is about to rest.
		if !hasService {
			g.Guard = ioguard.Guard{}
		}
		isCapping = isCapping || g.Caps != ioguard.Rates{}
	}
	earlier := p.disks.caps
	p.disks.caps = map[protectedRun][]isolation.Disk{}
	var local []isolation.Disk
	for _, c := range all {
		if c.isLatency || !isCapping && !c.wasCapped {
			continue
		}
		if local == nil {
			local, _ = p.limiter.localDisks() // Those that can be found are all that can have a cap.
		}
		caps := p.disks.capsFor(c.snapshot().Limits.Disks, local)
		p.disks.caps[c.protectedRun] = caps
		// A change of its limits puts a container's own throttles back, so a cap is written each time if it has some.
		if slices.Equal(caps, earlier[c.protectedRun]) && (!isCapping || len(c.snapshot().Limits.Disks) == 0) {
			continue
		}
		if !c.wasCapped {
			// A later run of the node must know to lift the caps.
			c.update(func(r *store.Container) { r.WasIOCapped = true })
			c.addWarning("its disk I/O was slowed down for latency containers, by " + config.IOLatencyTarget.Name)
			p.limiter.records.save(c.container)
		}
		applyErr := c.cgroup.ApplyDisks(caps)
		if c.live.Load() == c.run && !protect.IsGone(applyErr) {
			err = cmp.Or(err, applyErr)
		}
	}
	return err
}

func (d *diskProtection) capsFor(own, local []isolation.Disk) (caps []isolation.Disk) {
	for _, disk := range local {
		isSame := func(other isolation.Disk) bool { return other.Major == disk.Major && other.Minor == disk.Minor }
		if i := slices.IndexFunc(own, isSame); i >= 0 {
			disk = own[i]
		}
		if g := d.guards[protect.Device{Major: disk.Major, Minor: disk.Minor}]; g != nil {
			disk.ReadBPS = tighter(disk.ReadBPS, uint64(g.Caps.ReadBytes))
			disk.WriteBPS = tighter(disk.WriteBPS, uint64(g.Caps.WrittenBytes))
			disk.ReadIOPS = tighter(disk.ReadIOPS, uint64(g.Caps.Reads))
			disk.WriteIOPS = tighter(disk.WriteIOPS, uint64(g.Caps.Writes))
		}
		caps = append(caps, disk)
	}
	return caps
}
