package parallel_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gradtape/gradtape/internal/grouptest"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/parallel"
	"github.com/gradtape/gradtape/tensor"
)

func bothWays(t *testing.T, f func(*testing.T, *parallel.Executor)) {
	for _, synchronous := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f(t, parallel.NewExecutor(t.Context(), parallel.ExecutorOptions{Synchronous: synchronous}))
		})
	}
}

func giving(n int, err error) func(context.Context) (int, error) {
	return func(context.Context) (int, error) {
		time.Sleep(time.Second)
		return n, err
	}
}

func TestOrderIsKept(t *testing.T) {
	bothWays(t, func(t *testing.T, e *parallel.Executor) {
		var (
			got        [4][]int // with no lock: the race detector checks that functions do not overlap
			total      int
			submitters sync.WaitGroup
		)
		for who := range got {
			submitters.Go(func() {
				for i := range 50 {
					parallel.Submit(e, func(context.Context) (int, error) {
						time.Sleep(time.Duration(50 - i))
						got[who], total = append(got[who], i), total+1
						return i, nil
					})
				}
			})
		}
		submitters.Wait()
		if err := e.Wait(); err != nil || total != 200 || slices.ContainsFunc(got[:], func(s []int) bool { return !slices.IsSorted(s) }) {
			t.Errorf("got %v and %v", got, err)
		}
	})
}

func TestWorkInFlightIsLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, start := parallel.NewExecutor(t.Context(), parallel.ExecutorOptions{Limit: 2}), time.Now()
		var last *parallel.Future[int]
		for i := range 5 {
			if last = parallel.Submit(e, giving(i, nil)); time.Since(start) != time.Duration(max(i-1, 0))*time.Second {
				t.Errorf("submission %d returned after %v", i, time.Since(start))
			}
		}
		if <-last.Done(); time.Since(start) != 5*time.Second {
			t.Errorf("the last ended after %v", time.Since(start))
		}
	})
}

func TestAFailureStandsUntilCleared(t *testing.T) {
	bothWays(t, func(t *testing.T, e *parallel.Executor) {
		before := parallel.Submit(e, giving(1, nil))
		parallel.Submit(e, giving(0, errBroken))
		queued := parallel.Submit(e, giving(2, nil))
		if err := e.Wait(); err != errBroken {
			t.Errorf("Wait gave %v", err)
		}
		late := parallel.Submit(e, giving(3, nil))
		e.ClearError()
		after := parallel.Submit(e, giving(4, nil))
		for future, want := range map[*parallel.Future[int]]int{before: 1, queued: 0, late: 0, after: 4} {
			if got, err := future.Wait(); got != want || (err == errBroken) != (want == 0) {
				t.Errorf("got %d and %v; want %d", got, err, want)
			}
		}
	})
}

func TestPanicsReachTheCaller(t *testing.T) {
	bothWays(t, func(t *testing.T, e *parallel.Executor) {
		_, err := parallel.Submit(e, func(context.Context) (*tensor.Tensor, error) { return ops.Exp(nil), nil }).Wait()
		grouptest.Refused(t, err, "Exp")
		e.ClearError()
		if got := panicOf(func() {
			parallel.Submit(e, func(context.Context) (int, error) { panic("mine") })
			_ = e.Wait()
		}); got != "mine" {
			t.Errorf("got the panic %v", got)
		}
	})
}

func TestCancellationFailsWhatHasNotEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		e := parallel.NewExecutor(ctx, parallel.ExecutorOptions{Limit: 2})
		time.AfterFunc(time.Hour, func() { cancel(errBroken) })
		running := parallel.Submit(e, func(ctx context.Context) (int, error) {
			<-ctx.Done()
			return 0, context.Cause(ctx)
		})
		queued, blocked := parallel.Submit(e, giving(1, nil)), parallel.Submit(e, giving(1, nil))
		e.ClearError()
		for i, future := range []*parallel.Future[int]{running, queued, blocked, parallel.Submit(e, giving(1, nil))} {
			if got, err := future.Wait(); got != 0 || err != errBroken {
				t.Errorf("future %d gave %d and %v", i, got, err)
			}
		}
	})
}

func TestPrefetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var loading atomic.Bool
		slow := func(yield func(int) bool) {
			loading.Store(true)
			defer loading.Store(false)
			for i := 0; ; i++ {
				if time.Sleep(time.Second); !yield(i) {
					return
				}
			}
		}
		start := time.Now()
		for i := range parallel.Prefetch(slow) {
			if time.Sleep(time.Second); i == 9 {
				break
			}
		}
		if took := time.Since(start); took != 11*time.Second || loading.Load() {
			t.Errorf("ten loads and steps took %v; still loading: %v", took, loading.Load())
		}
		if got := slices.Collect(parallel.Prefetch(slices.Values([]int{1, 2, 3}))); !slices.Equal(got, []int{1, 2, 3}) {
			t.Errorf("got %v", got)
		}
		broken := parallel.Prefetch(func(yield func(*tensor.Tensor) bool) { yield(ops.Exp(nil)) })
		grouptest.Refused(t, tensor.Try(func() { _ = slices.Collect(broken) }), "Exp")
	})
}
