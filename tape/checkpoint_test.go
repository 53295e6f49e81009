package tape_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/gradtape/gradtape/internal/errtest"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

type block = func(tape.Env, ...*tensor.Tensor) []*tensor.Tensor

func checkpointed(f block) block {
	return func(env tape.Env, in ...*tensor.Tensor) []*tensor.Tensor { return tape.Checkpoint(env, f, in...) }
}

func ExampleCheckpoint() {
	w := tensor.NewVariable(tensor.Scalar(2.0))
	layers := func(env tape.Env, in ...*tensor.Tensor) []*tensor.Tensor {
		h := in[0]
		for range 10 {
			h = ops.Mul(h, env.Read(w))
		}
		return []*tensor.Tensor{h}
	}
	tp := tape.New()
	y := tape.Checkpoint(tape.Env{Reader: tp}, layers, tensor.Scalar(1.0))[0]
	grads, err := tp.VariableGradients(y, w)
	fmt.Println(y.Item(), grads[0].Item(), err)
	// Output: 1024 5120 <nil>
}

func TestCheckpointChangesNothing(t *testing.T) {
	g := tensor.NewGenerator(1)
	w, x := tensor.NewVariable(g.Normal(tensor.Float64, 0, 1, 6, 6)), g.Normal(tensor.Float64, 0, 1, 3, 6)
	layer := func(env tape.Env, in ...*tensor.Tensor) []*tensor.Tensor {
		h := ops.Dropout(ops.Tanh(ops.MatMul(in[0], env.Read(w))), env.Generator.Key(), 0.3)
		return list(ops.Add(h, in[0]), ops.Cast(h, tensor.Int64), ops.Exp(h), in[0])
	}
	twice := func(f block) block {
		return func(env tape.Env, in ...*tensor.Tensor) []*tensor.Tensor { return f(env, f(env, in...)[0]) }
	}
	// derivatives returns a value, its gradients, the gradients of a penalty on those, a tangent, and the next key.
	derivatives := func(f block, base tensor.Reader, x *tensor.Tensor) []*tensor.Tensor {
		g := tensor.NewGenerator(2)
		first := tape.New(tape.Within(base))
		watched := first.Watch(x)
		y := f(tape.Env{Reader: first, Generator: g}, watched)[0]
		results := append(gradient(t, first, y, watched, first.Read(w)), y)

		outer := tape.New(tape.Within(base))
		inner := tape.New(tape.Within(outer))
		watched = inner.Watch(x)
		slope := gradient(t, inner, f(tape.Env{Reader: inner, Generator: g}, watched)[0], watched)[0]
		results = append(results, gradient(t, outer, ops.Square(slope), outer.Read(w))...)

		reader := tape.New()
		defer reader.Close()
		return append(results, forward(func(x *tensor.Tensor) *tensor.Tensor {
			return f(tape.Env{Reader: reader, Generator: g}, x)[0]
		})(x), g.Key())
	}
	scope := new(tensor.Pool).Begin()
	defer scope.End()
	expected := derivatives(twice(layer), nil, x)
	for _, f := range []block{checkpointed(twice(layer)), twice(checkpointed(layer)), checkpointed(twice(checkpointed(layer)))} {
		for i, got := range slices.Concat(derivatives(f, scope, scope.Enter(x)), derivatives(f, nil, x)) {
			near(t, got, expected[i%len(expected)])
		}
	}
}

func TestCheckpointReplaysTheValuesThatItRead(t *testing.T) {
	w, tp := tensor.NewVariable(tensor.Scalar(3.0)), tape.New()
	y := tape.Checkpoint(tape.Env{Reader: tp}, func(env tape.Env, _ ...*tensor.Tensor) []*tensor.Tensor {
		return list(cube(env.Read(w)))
	})[0]
	w.Assign(tensor.Scalar(10.0))
	want(t, gradient(t, tp, y, tp.Read(w))[0], 27)
}

func TestCheckpointLosesNothingInSilence(t *testing.T) {
	w, g := tensor.NewVariable(tensor.Scalar(3.0)), tensor.NewGenerator(1)
	var tp *tape.Tape
	for words, factor := range map[string]func(tape.Env) *tensor.Tensor{
		"not an input":  func(tape.Env) *tensor.Tensor { return tp.Read(w) },
		"through Value": func(tape.Env) *tensor.Tensor { return w.Value() },
		"other results": func(tape.Env) *tensor.Tensor { return g.Normal(tensor.Float64, 0, 1) },
		"ran again": func(env tape.Env) *tensor.Tensor {
			return env.Read(tensor.NewVariable(tensor.Scalar(1.0)))
		},
	} {
		errtest.Want(t, tensor.Try(func() {
			tp = tape.New()
			y := tape.Checkpoint(tape.Env{Reader: tp}, func(env tape.Env, in ...*tensor.Tensor) []*tensor.Tensor {
				return list(ops.Mul(in[0], factor(env)))
			}, tp.Read(w))[0]
			panic(failure(tp, y, tp.Read(w)))
		}), words)
	}
	errtest.Want(t, tensor.Try(func() {
		tape.Checkpoint(tape.Env{}, func(env tape.Env, _ ...*tensor.Tensor) []*tensor.Tensor { return list(env.Read(w)) })
	}), "no Reader")
}

// peakOfChain returns the most memory that the gradient of a chain of 100 layers holds. It looks at the heap
// as the sweep passes every so many layers.
func peakOfChain(tb testing.TB, wrap func(block) block, scoped bool, every int) int {
	const width = 64
	g := tensor.NewGenerator(1)
	w, x := tensor.NewVariable(g.Normal(tensor.Float32, 1, 0.1, width)), g.Normal(tensor.Float32, 0, 1, 512, width)
	base, peak := liveBytes(), 0
	probe := func(*tensor.Tensor) *tensor.Tensor { peak = max(peak, liveBytes()-base); return nil }
	tenLayers := wrap(func(env tape.Env, in ...*tensor.Tensor) []*tensor.Tensor {
		h := in[0]
		for i := 1; i <= 10; i++ {
			if h = ops.Tanh(ops.Mul(h, env.Read(w))); i%every == 0 {
				h = tape.Hook(h, probe)
			}
		}
		return list(h)
	})
	var within tensor.Reader
	if scoped {
		scope := new(tensor.Pool).Begin()
		defer scope.End()
		within, x = scope, scope.Enter(x)
	}
	tp, h := tape.New(tape.Within(within)), x
	for range 10 {
		h = tenLayers(tape.Env{Reader: tp}, h)[0]
	}
	gradient(tb, tp, h, tp.Read(w))
	runtime.KeepAlive(x)
	return peak
}

func unchanged(f block) block { return f }

func TestCheckpointCutsMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it collects garbage many times")
	}
	for _, scoped := range []bool{false, true} {
		if plain, cut := peakOfChain(t, unchanged, scoped, 10), peakOfChain(t, checkpointed, scoped, 10); cut*4 > plain {
			t.Errorf("in a reuse scope: %t; checkpoints cut the peak only from %d to %d bytes", scoped, plain, cut)
		}
	}
}

func BenchmarkCheckpointMemory(b *testing.B) {
	for _, scoped := range []bool{false, true} {
		b.Run(fmt.Sprint("scope=", scoped), func(b *testing.B) {
			var plain, cut int
			for b.Loop() {
				plain, cut = peakOfChain(b, unchanged, scoped, 1), peakOfChain(b, checkpointed, scoped, 1)
			}
			b.ReportMetric(0, "ns/op") // the time is that of the probes
			b.ReportMetric(float64(plain)/(1<<20), "plain-MiB")
			b.ReportMetric(float64(cut)/(1<<20), "checkpointed-MiB")
			b.ReportMetric(float64(plain)/float64(cut), "times-less")
		})
	}
}
