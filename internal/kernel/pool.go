package kernel

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// workerPatience is how long an idle worker spins before it parks. It spans the serial work between two ops of a
	// step, since waking a thread takes as long as a small op.
	workerPatience = 400 * time.Microsecond
	// callerPatience is how long a caller spins for a worker's last part before it parks.
	callerPatience = 400 * time.Microsecond
	// spinsPerYield is how often a spinning goroutine lets others have its processor: every ten microseconds or so.
	spinsPerYield = 512
)

var maxThreads atomic.Int64

// SetMaxThreads caps [Threads] at n, or lifts the cap if n is 0, and returns the previous cap.
func SetMaxThreads(n int) int { return int(maxThreads.Swap(int64(n))) }

// Threads returns the number of threads that share a job: GOMAXPROCS, or the cap if that is less.
func Threads() int {
	threads := runtime.GOMAXPROCS(0)
	if limit := int(maxThreads.Load()); limit > 0 {
		return min(threads, limit)
	}
	return threads
}

// A Task is work on the items of a range.
type Task interface{ Run(lo, hi int) }

type taskFunc func(lo, hi int)

func (f taskFunc) Run(lo, hi int) { f(lo, hi) }

// Parallel calls f on ranges that together cover [0, n), on several threads when each would get at least grain items.
// There are at most [Threads] ranges, and they depend only on n, grain and Threads. A call made while another is under
// way runs its ranges in turn, on its own goroutine. A panic in f is raised again on the caller's goroutine.
//
// Parallel allocates nothing, but a function literal that is passed to it lives on the heap. A caller that is often
// given little work checks for n < 2*grain first, or uses [ParallelTask].
func Parallel(n, grain int, f func(lo, hi int)) { ParallelTask(n, grain, taskFunc(f)) }

// ParallelTask is [Parallel] for a caller that keeps its state in a value that it reuses.
func ParallelTask(n, grain int, t Task) {
	if n <= 0 {
		return
	}
	parts := n / max(grain, 1)
	if parts < 2 {
		t.Run(0, n)
		return
	}
	threads := Threads()
	share(job{t, n, min(parts, threads)}, threads)
}

// A job is a task on [0, n), cut into equal parts.
type job struct {
	task     Task
	n, parts int
}

func (j *job) run(part int) {
	size, extra := j.n/j.parts, j.n%j.parts
	j.task.Run(part*size+min(part, extra), (part+1)*size+min(part+1, extra))
}

// The pool runs one job at a time. Threads claim its parts one by one, and the caller claims too, so it waits only for
// parts that are already running.
var pool = struct {
	// offer holds the number of workers that may help in its high half, and that of unclaimed parts in its low half.
	offer   atomic.Uint64
	job     job // read only by a thread that has claimed a part
	pending atomic.Int32
	failure atomic.Pointer[failure]
	_       [64]byte // idle workers poll the cache line above

	busy    atomic.Bool // held by the job's caller, which owns the rest
	caller  *sleeper
	workers []*sleeper
}{caller: newSleeper()}

// A failure is a panic in a part, or a call of runtime.Goexit if the value is nil.
type failure struct{ value any }

// share runs a job on up to the given number of threads.
func share(j job, threads int) {
	helpers := min(threads, j.parts) - 1
	if helpers == 0 || pool.busy.Load() || !pool.busy.CompareAndSwap(false, true) {
		for part := range j.parts {
			j.run(part)
		}
		return
	}
	pool.job = j
	pool.pending.Store(int32(j.parts - 1))
	pool.offer.Store(uint64(helpers)<<32 | uint64(j.parts-1))
	for id := range helpers {
		if id == len(pool.workers) {
			pool.workers = append(pool.workers, newSleeper())
			go work(id, pool.workers[id])
		}
		pool.workers[id].wake()
	}
	defer finish()
	j.run(0)
	for part, ok := claim(-1); ok; part, ok = claim(-1) {
		pool.pending.Add(-1)
		j.run(part)
	}
}

// finish waits for the workers and frees the pool, even if one of the caller's own parts has panicked.
func finish() {
	for _, ok := claim(-1); ok; _, ok = claim(-1) {
		pool.pending.Add(-1)
	}
	pool.caller.await(callerPatience, func() bool { return pool.pending.Load() == 0 })
	failed := pool.failure.Swap(nil)
	pool.job = job{}
	pool.busy.Store(false)
	switch {
	case failed == nil:
	case failed.value == nil:
		runtime.Goexit()
	default:
		panic(failed.value)
	}
}

// offers reports whether an offer has a part for a worker.
func offers(offer uint64, id int) bool { return uint32(offer) > 0 && id < int(offer>>32) }

// claim takes a part of the current job for a worker, or for the caller if id is -1.
func claim(id int) (part int, ok bool) {
	for {
		offer := pool.offer.Load()
		if !offers(offer, id) {
			return 0, false
		}
		if pool.offer.CompareAndSwap(offer, offer-1) {
			return pool.job.parts - int(uint32(offer)), true
		}
	}
}

func work(id int, s *sleeper) {
	// The loop ends only when a part fails. A new goroutine takes over, since Goexit cannot be recovered from.
	defer func() {
		pool.failure.CompareAndSwap(nil, &failure{recover()})
		partDone()
		go work(id, s)
	}()
	for {
		s.await(workerPatience, func() bool { return offers(pool.offer.Load(), id) })
		if part, ok := claim(id); ok {
			pool.job.run(part)
			partDone()
		}
	}
}

func partDone() {
	if pool.pending.Add(-1) == 0 {
		pool.caller.wake()
	}
}

// A sleeper lets one goroutine wait for a condition that others bring about.
type sleeper struct {
	asleep atomic.Bool
	alarm  chan struct{}
}

func newSleeper() *sleeper { return &sleeper{alarm: make(chan struct{}, 1)} }

// await returns when ready does. It spins for a while, and then parks until it is woken.
func (s *sleeper) await(patience time.Duration, ready func() bool) {
	for !spin(patience, ready) {
		s.asleep.Store(true)
		if !ready() || !s.asleep.CompareAndSwap(true, false) {
			<-s.alarm
		}
	}
}

// wake is called after a change that the sleeper may be waiting for.
func (s *sleeper) wake() {
	if s.asleep.Load() && s.asleep.CompareAndSwap(true, false) {
		s.alarm <- struct{}{}
	}
}

// spin reports whether ready became true in time.
func spin(patience time.Duration, ready func() bool) bool {
	var start time.Time
	for {
		for range spinsPerYield {
			if ready() {
				return true
			}
			pause()
		}
		if start.IsZero() {
			start = time.Now()
		} else if time.Since(start) < patience {
			yieldThread() // on a busy machine, the thread that is waited for may want this very processor
		} else {
			return false
		}
		runtime.Gosched()
	}
}
