package tape

import (
	"bytes"
	"cmp"
	"math/cmplx"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// An Env is where a checkpointed function gets its variables and its random keys. Either may be nil if it is not used.
type Env struct {
	tensor.Reader
	Generator *tensor.Generator
}

// Checkpoint returns f's results, keeping none of its intermediates: a query runs f again instead. A chain of n layers in
// checkpoints of √n then holds about 2√n values, for the price of a second forward pass. It works at every order.
//
// f takes its variables and random keys from the Env that it is given, which replays the same ones, and every other
// watched tensor as an input. It must have no other effects, and keep no tensor. Checkpoint panics if a result depends on
// a watched tensor that f has captured, and the query fails if the second run's results differ from the first's.
func Checkpoint(env Env, f func(env Env, inputs ...*tensor.Tensor) []*tensor.Tensor, inputs ...*tensor.Tensor) []*tensor.Tensor {
	if engine.Check("Checkpoint", inputs...); f == nil {
		panic(engine.Errorf("Checkpoint", "the function is nil"))
	}
	traced := func(x *tensor.Tensor) bool { return engine.Header(x).CheckValue() != nil }
	if storage.CurrentTracer() != nil || slices.ContainsFunc(inputs, traced) {
		return f(env, inputs...) // a tracer must see every op, and plans its own memory
	}
	s := &segment{f: f, inputs: len(inputs), places: map[*tensor.Variable]int{}}
	if env.Generator != nil {
		s.generator, _ = env.Generator.MarshalBinary() // it cannot fail
	}

	// The variables that f reads are inputs of the op, so f runs before the op does.
	all := slices.Clone(inputs)
	var mu sync.Mutex
	read := engine.ReaderFunc(func(v *tensor.Variable) *tensor.Tensor {
		mu.Lock()
		defer mu.Unlock()
		if _, known := s.places[v]; !known {
			if env.Reader == nil {
				panic(engine.Errorf("Checkpoint", "the function reads a variable, but the Env has no Reader; give it the tape"))
			}
			s.places[v], all = len(all), append(all, env.Read(v))
		}
		return unwatched(all[s.places[v]])
	})
	plain := make([]*tensor.Tensor, len(inputs))
	for i, x := range inputs {
		plain[i] = unwatched(x)
	}
	first := engine.Nested(plain, func(in []*tensor.Tensor) []*tensor.Tensor { return f(Env{read, env.Generator}, in...) })
	s.first.Store(&first)

	op := &engine.Op{Name: "Checkpoint", Custom: true, Kernel: s.kernel, Rule: &engine.Rule{Reads: engine.ReadsAll, Gradient: s.gradient}}
	out := engine.Run(engine.Call{Op: op, In: engine.Several(all...)})
	return out.Slice()
}

// unwatched returns x's value without a word to its recorders.
func unwatched(x *tensor.Tensor) *tensor.Tensor { return engine.Tensor(engine.Header(x).Alias()) }

// A segment is one call of a checkpointed function, as an op on its inputs and then its variables' values.
type segment struct {
	f         func(Env, ...*tensor.Tensor) []*tensor.Tensor
	inputs    int
	places    map[*tensor.Variable]int // among the op's inputs
	generator []byte                   // its state before the call; nil if there is none
	first     atomic.Pointer[[]*tensor.Tensor]
}

func (s *segment) kernel(c engine.Call) engine.Tensors {
	if first := s.first.Swap(nil); first != nil {
		return c.Results(*first)
	}
	return c.Results(engine.Nested(c.In.Slice(), s.replay))
}

func (s *segment) replay(values []*tensor.Tensor) []*tensor.Tensor {
	env := Env{Reader: engine.ReaderFunc(func(v *tensor.Variable) *tensor.Tensor {
		place, known := s.places[v]
		if !known {
			panic(errUnrepeatable)
		}
		return values[place]
	})}
	if s.generator != nil {
		env.Generator = new(tensor.Generator)
		_ = env.Generator.UnmarshalBinary(s.generator) // the state is MarshalBinary's
	}
	return s.f(env, slices.Clone(values[:s.inputs])...)
}

var errUnrepeatable = engine.Errorf("Checkpoint", "the function gave other results when it ran again; take random keys and "+
	"variables from the Env that it is given, and capture nothing that changes")

// gradient replays the segment on a tape of its own.
func (s *segment) gradient(f *engine.Frame) []*tensor.Tensor {
	values := make([]*tensor.Tensor, len(f.In))
	for i, x := range f.In {
		values[i] = x.Value
	}
	sweep := func(values []*tensor.Tensor) []*tensor.Tensor {
		t := newPrivate([]Option{func(s *settings) { s.rules = f.Rules }})
		defer t.Close()
		needed := make([]*tensor.Tensor, len(values))
		for i, x := range values {
			if f.Needs[i] {
				needed[i] = x
			}
		}
		values = t.watchEach(values, needed)
		outputs := s.replay(values)
		if !slices.EqualFunc(outputs, f.Out, func(y *tensor.Tensor, first engine.Arg) bool { return repeats(y, first.Value) }) {
			panic(errUnrepeatable)
		}
		q := Query{Targets: where(f.Upstream, outputs), Seeds: where(f.Upstream, f.Upstream), Sources: where(needed, values)}
		return spread(needed, must(t.Query(q)))
	}
	recorded := func(x *tensor.Tensor) bool { return x != nil && engine.Recorded(x) }
	if slices.ContainsFunc(values, recorded) || slices.ContainsFunc(f.Upstream, recorded) {
		return sweep(values) // an outer tape keeps what it needs of the intermediates
	}
	return engine.Nested(values, sweep)
}

// repeats reports whether again is first, but for rounding, which may change with the number of threads.
func repeats(again, first *tensor.Tensor) bool {
	a, b := engine.Header(again), engine.Header(first)
	if a.Check() != nil || a.Kind != b.Kind || !a.Shape.Equal(b.Shape) {
		return false
	}
	if bytes.Equal(a.Bytes(), b.Bytes()) {
		return true
	}
	tolerance := cmp.Or(map[tensor.DType]float64{tensor.Float16: 0x1p-8, tensor.BFloat16: 0x1p-5}[first.DType()], 1e-4)
	values, scale := peek(first), 0.0
	for _, z := range values {
		if !cmplx.IsInf(z) && !cmplx.IsNaN(z) {
			scale = max(scale, cmplx.Abs(z))
		}
	}
	return slices.EqualFunc(peek(again), values, func(u, v complex128) bool {
		return u == v || cmplx.IsNaN(u) && cmplx.IsNaN(v) || cmplx.Abs(u-v) <= tolerance*scale
	})
}
