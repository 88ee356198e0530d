package main

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"github.com/prometheus/procfs"
)

const (
	megabyte       = 1e6
	ticksPerSecond = 100 // Linux's USER_HZ
)

// A usage is what a stretch of work took.
type usage struct {
	began, ended time.Time
	// CPU time is in seconds. This process holds the publisher, the workers and NATS.
	processCPU, postgresCPU float64
	// Memory is the peak, in megabytes. Postgres's leaves out its shared buffers.
	processMemory, postgresMemory float64
}

func (u usage) seconds() float64 { return u.ended.Sub(u.began).Seconds() }

// timed measures work, from a checkpoint and a collected heap.
func (b *bench) timed(ctx context.Context, profile bool, work func() error) (u usage, err error) {
	if _, err := b.admin.Exec(ctx, "CHECKPOINT"); err != nil {
		return u, err
	}
	debug.FreeOSMemory()
	if profile && b.cpuProfile != "" {
		file, err := os.Create(b.cpuProfile)
		if err != nil {
			return u, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return u, err
		}
		defer pprof.StopCPUProfile()
	}

	var before usage
	if err := b.sample(&before); err != nil {
		return u, err
	}
	sampling, stop := context.WithCancel(ctx)
	sampled := make(chan error)
	go func() {
		var err error
		for err == nil && sleep(sampling, 500*time.Millisecond) == nil {
			err = b.sample(&u)
		}
		sampled <- errors.Join(err, b.sample(&u))
	}()
	began := time.Now()
	err = work()
	ended := time.Now()
	stop()
	err = errors.Join(err, <-sampled)
	u.began, u.ended = began, ended
	u.processCPU, u.postgresCPU = u.processCPU-before.processCPU, u.postgresCPU-before.postgresCPU
	return u, err
}

// sample sets u's CPU times to their totals so far, and raises its peaks.
func (b *bench) sample(u *usage) error {
	processes, err := procfs.AllProcs()
	if err != nil {
		return err
	}
	var cpu, private float64
	for _, p := range processes {
		stat, err := p.Stat()
		switch {
		case err != nil: // it has ended
		case p.PID == os.Getpid():
			u.processCPU, u.processMemory = stat.CPUTime(), max(u.processMemory, float64(stat.ResidentMemory())/megabyte)
		case p.PID == b.postmaster || stat.PPID == b.postmaster:
			// The time of a backend that has ended has passed to the postmaster.
			cpu += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/ticksPerSecond
			if status, err := p.NewStatus(); err == nil {
				private += float64(status.RssAnon) / megabyte
			}
		}
	}
	if private == 0 {
		return errors.New("found none of Postgres's processes in /proc")
	}
	u.postgresCPU, u.postgresMemory = cpu, max(u.postgresMemory, private)
	return nil
}
