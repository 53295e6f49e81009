package tape_test

import (
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/gradtape/gradtape/gradients"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// size returns n, or a hundredth of it in a short test.
func size(n int) int {
	if testing.Short() {
		return n / 100
	}
	return n
}

// liveBytes returns the size of the heap that is reachable, pools aside.
func liveBytes() int {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestShapesOfGraphs(t *testing.T) {
	tp := tape.New(tape.Persistent())
	defer tp.Close()
	x := tp.Watch(tensor.Vector(1.0, 2))
	many := x
	for range 99 {
		many = ops.Add(many, x)
	}
	top := ops.Square(x)
	diamond := ops.Mul(ops.Add(top, 1), ops.Neg(top))
	ops.Mul(diamond, top) // after the target

	want(t, gradient(t, tp, many, x)[0], 100, 100)
	grads := gradient(t, tp, diamond, x, top, x, diamond)
	want(t, grads[0], -6, -36)
	want(t, grads[1], -3, -9)
	want(t, grads[2], -6, -36)
	want(t, grads[3], 1, 1)
	want(t, gradient(t, tp, diamond, top)[0], -3, -9)
}

func TestUnusedOutput(t *testing.T) {
	f := func(x *tensor.Tensor) *tensor.Tensor { return cube(ops.IdentityN(ops.Unstack(x, 0)...)[1]) }
	x := tensor.Vector(1.0, 2, 3)
	want(t, tape.Grad(f)(x), 0, 12, 0)
	want(t, tape.Grad(tape.Grad(f))(x), 0, 12, 0)
	want(t, forward(f)(x), 12)
}

func TestLongChain(t *testing.T) {
	n := size(1_000_000)
	want(t, tape.Grad(func(x *tensor.Tensor) *tensor.Tensor {
		y := x
		for range n {
			y = ops.Add(y, x)
		}
		return y
	})(tensor.Scalar(1.0)), float64(n+1))
}

func TestSweepLetsGo(t *testing.T) {
	const layers, elements = 64, 1 << 14
	const each = elements * 8
	base := liveBytes()
	tp, held := tape.New(), map[int]int{}
	x := tp.Watch(tensor.Zeros(tensor.Float64, elements))
	y := x
	for i := range layers {
		if i%16 == 0 {
			y = tape.Hook(y, func(*tensor.Tensor) *tensor.Tensor { held[i] = liveBytes() - base; return nil })
		}
		y = ops.Tanh(ops.Add(y, 0)) // Tanh keeps its output, and Add nothing
	}
	if got := tp.Bytes(); got != layers*each {
		t.Errorf("the tape holds %d bytes, want %d", got, layers*each)
	}
	gradient(t, tp, y, x)
	for i := 0; i < layers; i += 16 {
		if values := held[i] / each; values < i || values > i+8 {
			t.Errorf("with %d layers to go, the heap holds %d values", i, values)
		}
	}
}

func TestRuleIsAskedOnlyForWhatIsNeeded(t *testing.T) {
	builtin, _ := gradients.NewRegistry().Lookup("Mul")
	var asked [][2]bool
	tp := tape.New(tape.Rules(gradients.NewRegistry().With("Mul", func(c *gradients.Context) []*tensor.Tensor {
		asked = append(asked, [2]bool{c.Needs(0), c.Needs(1)})
		return builtin(c)
	})))
	x, w := tp.Watch(tensor.Scalar(2.0)), tp.Watch(tensor.Scalar(3.0))
	ops.Mul(x, x) // not on the way to the target
	y := ops.Mul(ops.Mul(w, w), ops.Mul(x, 5))
	want(t, gradient(t, tp, y, x)[0], 45)
	if !slices.Equal(asked, [][2]bool{{false, true}, {true, false}}) {
		t.Errorf("the rule was asked for %v", asked)
	}
}

func TestTapesLeaveTheHeapFlat(t *testing.T) {
	w, state := tensor.NewVariable(tensor.Scalar(0.5)), tensor.Scalar(1.0)
	run := func(n int) int {
		for i := range n {
			tp := tape.New()
			if y := ops.Mul(tp.Read(w), state); i%2 == 0 { // the others are abandoned
				gradient(t, tp, y, tp.Read(w))
				state = ops.Add(y, 1)
			}
		}
		return liveBytes()
	}
	if before, after := run(100), run(size(1_000_000)); after > before+64<<10 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
}

func TestForwardModeKeepsNoHistory(t *testing.T) {
	var before, after int
	forward(func(x *tensor.Tensor) *tensor.Tensor {
		before = liveBytes()
		for range size(20_000) {
			x = ops.Sin(x)
		}
		after = liveBytes()
		return x
	})(tensor.Ones(tensor.Float64, 128))
	if after > before+64<<10 {
		t.Errorf("the heap grew from %d to %d bytes", before, after)
	}
}

func inParallel(n int, f func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { f(i) })
	}
	group.Wait()
}

// expect is want for a goroutine other than the test's.
func expect(t *testing.T, grads []*tensor.Tensor, err error, sum float64) {
	if err != nil {
		t.Error(err)
	} else if got := ops.Sum(grads[0]).Item(); got != sum {
		t.Errorf("the gradient sums to %v, want %v", got, sum)
	}
}

func TestGoroutinesShareWeights(t *testing.T) {
	w := tensor.NewVariable(tensor.Ones(tensor.Float64, 100))
	inParallel(32, func(i int) {
		for range 20 {
			tp := tape.New()
			grads, err := tp.Gradient(ops.Mul(ops.Square(tp.Read(w)), i), tp.Read(w))
			expect(t, grads, err, 200*float64(i))
		}
	})
}

func TestGoroutinesShareATape(t *testing.T) {
	w, tp := tensor.NewVariable(tensor.Ones(tensor.Float64, 100)), tape.New(tape.Persistent())
	terms := make([]*tensor.Tensor, 32)
	inParallel(len(terms), func(i int) {
		terms[i] = ops.Mul(ops.Square(tp.Read(w)), i)
		for range 5 { // while others record
			grads, err := tp.Gradient(terms[i], tp.Read(w))
			expect(t, grads, err, 200*float64(i))
			tp.Bytes()
		}
	})
	total, source := ops.Stack(terms, 0), tp.Read(w)
	inParallel(32, func(int) {
		grads, err := tp.Gradient(total, source)
		expect(t, grads, err, 200*31*16)
	})
	inParallel(32, func(i int) {
		if i == 16 {
			tp.Close()
		}
		if grads, err := tp.Gradient(ops.Neg(total), source); err == nil {
			expect(t, grads, nil, -200*31*16)
		}
	})
}

// program returns a random function of a 4 × 4 matrix, rich in the ops whose rules share buffers. It gives every value.
func program(seed uint64) func(...*tensor.Tensor) []*tensor.Tensor {
	return func(values ...*tensor.Tensor) []*tensor.Tensor {
		r := rand.New(rand.NewPCG(seed, 0))
		add := ops.Add[*tensor.Tensor, *tensor.Tensor]
		steps := []func(a, b *tensor.Tensor) *tensor.Tensor{
			add, add, ops.Sub[*tensor.Tensor, *tensor.Tensor],
			func(a, _ *tensor.Tensor) *tensor.Tensor { return ops.Add(a, a) },
			func(a, _ *tensor.Tensor) *tensor.Tensor { return ops.Identity(a) },
			func(a, b *tensor.Tensor) *tensor.Tensor { return ops.Mul(ops.Tanh(a), ops.Sin(b)) },
			func(a, b *tensor.Tensor) *tensor.Tensor { return ops.Tanh(ops.MatMul(a, b)) },
			func(a, b *tensor.Tensor) *tensor.Tensor { return ops.Add(a, ops.Mean(b, 0)) },
			func(a, b *tensor.Tensor) *tensor.Tensor { return ops.Sub(a, ops.Mean(b)) },
			func(a, _ *tensor.Tensor) *tensor.Tensor { return ops.Reshape(ops.Reshape(a, 16), 4, 4) },
			func(a, _ *tensor.Tensor) *tensor.Tensor { return ops.Gather(a, tensor.Vector(3, 0, 3, 1), r.IntN(2)) },
			func(a, b *tensor.Tensor) *tensor.Tensor {
				return ops.Concat(list(ops.Slice(a, 0, 1, 4), ops.Unstack(ops.Reshape(b, 4, 1, 4), 0)[2]), 0)
			},
			func(a, b *tensor.Tensor) *tensor.Tensor { return ops.Slice(ops.Concat(list(a, b), 0), 0, 2, 6) },
			func(a, _ *tensor.Tensor) *tensor.Tensor { return tape.Hook(a, nil) },
		}
		for range 25 {
			a, b := values[len(values)-1-r.IntN(min(len(values), 3))], values[r.IntN(len(values))]
			values = append(values, steps[r.IntN(len(steps))](a, b))
		}
		return values
	}
}

func near(t *testing.T, got, expected *tensor.Tensor) {
	t.Helper()
	a, b := tensor.Values[float64](got), tensor.Values[float64](expected)
	if !slices.Equal(got.Shape(), expected.Shape()) ||
		!slices.EqualFunc(a, b, func(x, y float64) bool { return math.Abs(x-y) <= 1e-9*max(1, math.Abs(y)) }) {
		t.Fatalf("got %v %v, want %v %v", got.Shape(), a, expected.Shape(), b)
	}
}

// The sweep overwrites and recycles its buffers. One that detects anomalies does neither, and so is its oracle.
func TestRecyclingNeverShows(t *testing.T) {
	var pool tensor.Pool
	for seed := range uint64(max(size(300), 20)) {
		g := tensor.NewGenerator(seed)
		x, v := g.Normal(tensor.Float64, 0, 1, 4, 4), g.Normal(tensor.Float64, 0, 1, 4, 4)
		original := tensor.New(tensor.Values[float64](v), 4, 4)
		query := func(x *tensor.Tensor, opts ...tape.Option) []*tensor.Tensor {
			tp := tape.New(append(opts, tape.ZerosIfUnconnected())...)
			defer tp.Close()
			y := program(seed)(tp.Watch(x))
			grads, err := tp.Query(tape.Query{Targets: list(y[25], y[20]), Seeds: list(v, v), Sources: list(y[0], y[7], y[15], y[24])})
			if err != nil {
				t.Fatal(err)
			}
			return grads
		}
		scope, outer := pool.Begin(), tape.New()
		oracle := query(x, tape.DetectAnomalies())
		// All run before any is looked at, so that a buffer that is wrongly recycled gets overwritten.
		for _, grads := range [][]*tensor.Tensor{
			query(x), query(x, tape.Persistent()), query(scope.Enter(x)), query(outer.Watch(scope.Enter(x))), query(scope.Enter(x)),
		} {
			for i := range oracle {
				near(t, grads[i], oracle[i])
			}
		}
		near(t, v, original)

		last := func(x *tensor.Tensor) *tensor.Tensor { return ops.Sin(program(seed)(x)[25]) }
		grads, products := tape.HVP(last, list(scope.Enter(x)), list(v))
		_, tangents := tape.JVP(tape.Grad(last), list(x), list(v))
		near(t, products[0], tangents[0])
		_, tangents = tape.JVP(last, list(scope.Enter(x)), list(v))
		near(t, ops.Sum(tangents[0]), ops.Sum(ops.Mul(grads[0], v)))
		scope.End()
	}
}
