package parallel_test

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"

	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/internal/grouptest"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/parallel"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
	"github.com/gradtape/gradtape/trace"
)

// Tests of failure run under synctest, which fails one that hangs or leaves a goroutine behind.

var errBroken = errors.New("broken")

func panicOf(f func()) (value any) {
	defer func() { value = recover() }()
	f()
	return nil
}

func run(t *testing.T, replicas int, f func(*parallel.Group)) error {
	return parallel.Run(t.Context(), replicas, func(_ context.Context, g *parallel.Group) error {
		f(g)
		return nil
	})
}

func TestCollectives(t *testing.T) {
	for replicas := 2; replicas <= 3; replicas++ {
		if err := run(t, replicas, func(g *parallel.Group) { grouptest.Collectives(t, g) }); err != nil {
			t.Error(err)
		}
	}
}

func TestTheCheckerPassesCollectives(t *testing.T) {
	x := tensor.New([]float64{1, -2, 3, 0.5}, 2, 2)
	for name, f := range map[string]func(xs ...*tensor.Tensor) []*tensor.Tensor{
		"AllReduce": func(xs ...*tensor.Tensor) []*tensor.Tensor { return parallel.Pack(xs...).AllReduce().Unpack() },
		"Broadcast": func(xs ...*tensor.Tensor) []*tensor.Tensor { return parallel.Pack(xs...).Broadcast(1).Unpack() },
		"AllGather": func(xs ...*tensor.Tensor) []*tensor.Tensor { return parallel.Pack(xs...).AllGather().Unpack() },
	} {
		if report, err := checker.Check(f, []*tensor.Tensor{x, ops.Sin(x)}); err != nil || report.Verdict != checker.Pass {
			t.Errorf("%s: %v %v", name, report, err)
		}
	}
}

func TestOneFailureCancelsTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := parallel.Run(t.Context(), 3, func(ctx context.Context, g *parallel.Group) error {
			switch g.Rank() {
			case 0:
				g.AllReduce(tensor.Scalar(1))
			case 1:
				<-ctx.Done()
				return ctx.Err()
			}
			synctest.Wait()
			return errBroken
		})
		if !errors.Is(err, errBroken) || err.Error() != "replica 2: broken" {
			t.Errorf("got %v", err)
		}
	})
}

func TestCancellationEndsACollective(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		for range 2 { // the second time, it is done from the start
			err := parallel.Run(ctx, 2, func(_ context.Context, g *parallel.Group) error {
				if g.Rank() == 1 {
					synctest.Wait()
					cancel(errBroken)
					synctest.Wait()
				}
				g.Broadcast(tensor.Scalar(1), 0)
				return nil
			})
			if err != errBroken {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestAReplicaThatLeavesIsNotWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leave := func(how func()) error {
			return run(t, 2, func(g *parallel.Group) {
				if g.Rank() == 1 {
					how()
					return
				}
				g.AllReduce(tensor.Scalar(1))
			})
		}
		grouptest.Refused(t, leave(func() {}), "replica 1 has returned")
		grouptest.Refused(t, leave(runtime.Goexit), "replica 1", "Goexit")
		grouptest.Refused(t, leave(func() { ops.Exp(nil) }), "replica 1", "Exp")
		if got := panicOf(func() { _ = leave(func() { panic("mine") }) }); got != "mine" {
			t.Errorf("got the panic %v", got)
		}
		fault, _ := panicOf(func() { _ = leave(func() { _ = make([]int, 1)[runtime.NumGoroutine()] }) }).(runtime.Error)
		grouptest.Refused(t, fault, "index out of range", "replicas_test.go")
	})
}

func TestMapOnOneTape(t *testing.T) {
	tp := tape.New(tape.Persistent())
	defer tp.Close()
	x := tp.Watch(tensor.Vector(1.0, 2, 3))
	out, err := parallel.Map(t.Context(), func(_ context.Context, g *parallel.Group, in ...*tensor.Tensor) ([]*tensor.Tensor, error) {
		return []*tensor.Tensor{ops.Square(in[0]), g.AllGather(in[0])}, nil
	}, parallel.Shard(x, 2))
	if err != nil {
		t.Fatal(err)
	}
	grads, err := tp.Gradient(out[0].AllGather().Unpack()[1], x)
	if err != nil {
		t.Fatal(err)
	}
	grouptest.Same(t, "the gradient", grads[0], tensor.Vector(2.0, 4, 6))
	_, err = tp.Gradient(out[1].Unpack()[0], x)
	grouptest.Refused(t, err, "the replicas have ended", "parallel.Value")
}

func TestACollectiveIsNotTraced(t *testing.T) {
	grouptest.Refused(t, run(t, 2, func(g *parallel.Group) { trace.New(g.AllReduce).Apply(tensor.Scalar(1.0)) }), "AllReduce", "trace")
}

func TestMisuse(t *testing.T) {
	x := tensor.Vector(1.0, 2)
	uneven := parallel.Pack(x, tensor.Scalar(1.0))
	for want, f := range map[string]func(){
		"no components":    func() { parallel.Pack() },
		"is nil":           func() { parallel.Pack(x, nil) },
		"into 0 parts":     func() { parallel.Shard(x, 0) },
		"but component 1":  func() { uneven.AllReduce() },
		"AllGather":        func() { uneven.AllGather() },
		"root 2 is out of": func() { uneven.Broadcast(2) },
		"the limit is -1":  func() { parallel.NewExecutor(t.Context(), parallel.ExecutorOptions{Limit: -1}) },
	} {
		grouptest.Refused(t, tensor.Try(f), want)
	}
	mapped := func(results func(rank int) []*tensor.Tensor, inputs ...parallel.Value) error {
		_, err := parallel.Map(t.Context(), func(_ context.Context, g *parallel.Group, _ ...*tensor.Tensor) ([]*tensor.Tensor, error) {
			return results(g.Rank()), nil
		}, inputs...)
		return err
	}
	grouptest.Refused(t, mapped(nil), "no inputs")
	grouptest.Refused(t, mapped(nil, parallel.Value{}), "1 or more")
	grouptest.Refused(t, mapped(nil, uneven, parallel.Pack(x)), "input 1 has 1")
	grouptest.Refused(t, mapped(func(rank int) []*tensor.Tensor { return []*tensor.Tensor{x}[:rank] }, uneven), "replica 1 returned 1")
	grouptest.Refused(t, mapped(func(int) []*tensor.Tensor { return []*tensor.Tensor{nil} }, uneven), "result 0", "nil")
}

func BenchmarkAllReduce(b *testing.B) {
	for b.Loop() {
		err := parallel.Run(b.Context(), 2, func(_ context.Context, g *parallel.Group) error {
			grouptest.BenchmarkAllReduce(b, g)
			return nil
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}
