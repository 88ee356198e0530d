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

// The parts of a run, each of one or more processes.
const (
	benchPart    = "the benchmark"
	workerPart   = "retaind"
	brokerPart   = "nats-server"
	postgresPart = "Postgres"
)

var allParts = []string{benchPart, workerPart, brokerPart, postgresPart}

// A usage is what a stretch of work took.
type usage struct {
	began, ended time.Time
	// cpu is in seconds, and memory is the peak in megabytes, by part. Postgres's leaves out its shared buffers.
	cpu, memory map[string]float64
	// wal and disk are the bytes that Postgres logged, and by which the database grew.
	wal, disk float64
}

func (u usage) seconds() float64 { return u.ended.Sub(u.began).Seconds() }

func (u usage) coresBusy() (cores float64) {
	for _, seconds := range u.cpu {
		cores += seconds / u.seconds()
	}
	return cores
}

// timed measures work, from a checkpoint and a collected heap.
func (s *site) timed(ctx context.Context, profile bool, work func() error) (u usage, err error) {
	if _, err := s.db.Exec(ctx, "CHECKPOINT"); err != nil {
		return u, err
	}
	debug.FreeOSMemory()
	if profile && s.cpuProfile != "" {
		file, err := os.Create(s.cpuProfile)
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
	if err := errors.Join(s.resetStatements(ctx), s.written(ctx, &before), s.sample(&before)); err != nil {
		return u, err
	}
	sampling, stop := context.WithCancel(ctx)
	sampled := make(chan error)
	go func() {
		var err error
		for err == nil && sleep(sampling, 500*time.Millisecond) == nil {
			err = s.sample(&u)
		}
		sampled <- errors.Join(err, s.sample(&u))
	}()
	began := time.Now()
	err = work()
	ended := time.Now()
	stop()
	if err := errors.Join(err, <-sampled); err != nil {
		return u, err
	}
	err = errors.Join(s.written(ctx, &u), s.printStatements(ctx))
	u.began, u.ended, u.wal, u.disk = began, ended, u.wal-before.wal, u.disk-before.disk
	for part, used := range before.cpu {
		u.cpu[part] -= used
	}
	return u, err
}

func (s *site) written(ctx context.Context, u *usage) error {
	return s.db.QueryRow(ctx, `SELECT (pg_current_wal_insert_lsn() - '0/0')::float8, pg_database_size(current_database())::float8`).Scan(&u.wal, &u.disk)
}

// sample sets u's CPU times to their totals so far, and raises its peaks.
func (b *bench) sample(u *usage) error {
	processes, err := procfs.AllProcs()
	if err != nil {
		return err
	}
	cpu, memory := map[string]float64{}, map[string]float64{}
	add := func(part string, seconds float64, bytes int) {
		cpu[part], memory[part] = cpu[part]+seconds, memory[part]+float64(bytes)/megabyte
	}
	for _, p := range processes {
		stat, err := p.Stat()
		switch {
		case err != nil: // it has ended
		case p.PID == os.Getpid():
			add(benchPart, stat.CPUTime(), stat.ResidentMemory())
		case p.PID == b.postmaster || stat.PPID == b.postmaster:
			status, _ := p.NewStatus() // zero if it has just ended
			// The time of a backend that has ended has passed to the postmaster.
			add(postgresPart, stat.CPUTime()+float64(stat.CUTime+stat.CSTime)/ticksPerSecond, int(status.RssAnon))
		case stat.PPID == os.Getpid() && stat.Comm == brokerPart:
			add(brokerPart, stat.CPUTime(), stat.ResidentMemory())
		case stat.PPID == os.Getpid() && stat.Comm == workerPart:
			add(workerPart, stat.CPUTime(), stat.ResidentMemory())
		}
	}
	if memory[postgresPart] == 0 {
		return errors.New("found none of Postgres's processes in /proc")
	}
	for part, peak := range u.memory {
		memory[part] = max(memory[part], peak)
	}
	u.cpu, u.memory = cpu, memory
	return nil
}
