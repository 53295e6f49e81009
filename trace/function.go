// Package trace records a Go function of tensors once, optimises it, and then runs it without the function.
//
//	gradient := trace.New(tape.Grad(f))
//	g := gradient.Apply(x) // the first call for each set of dtypes and shapes runs f
//
// The results are those of the function itself. Variables are read afresh at each call, and generators give fresh keys.
// Every other Go value that the function captures is frozen as it was when it was traced.
//
// Go code cannot look at a traced tensor's value, since the trace would not repeat what it decided: use [Cond], [While] or
// ops.Where. That is an error, as is assigning a variable while tracing, or using a traced tensor outside its trace.
package trace

import (
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/graph"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// A Function is a traced function. Any number of goroutines may call one.
//
// On inputs that a tape watches, it runs its ops one at a time so that the tape sees them: it can be differentiated to any
// order, at the speed of eager code. For a fast gradient, trace the function that takes the gradient.
type Function struct {
	name      string
	f         func(r tensor.Reader, inputs []*tensor.Tensor) []*tensor.Tensor
	maxTraces int
	isPart    bool // of a Cond or a While

	mu     sync.Mutex               // for adding a trace
	traces atomic.Pointer[[]*Trace] // the oldest first
}

// An Option configures a traced function.
type Option func(*Function)

// MaxTraces sets how many traces a function keeps, one for each set of dtypes and shapes. The default is 16. Past that, a
// trace that has not been used lately is dropped. It panics unless n is positive.
func MaxTraces(n int) Option {
	if n < 1 {
		panic(engine.Errorf("trace.MaxTraces", "want 1 or more, not %d", n))
	}
	return func(f *Function) { f.maxTraces = n }
}

// Name sets the name by which a function is listed. The default is the Go function's.
func Name(name string) Option { return func(f *Function) { f.name = name } }

// New returns f, traced. It panics if f is nil.
func New[F tape.Func](f F, opts ...Option) *Function {
	return newFunction(reflect.ValueOf(f), opts, func(_ tensor.Reader, inputs []*tensor.Tensor) []*tensor.Tensor {
		return engine.Invoke("trace", f, inputs)
	})
}

// NewModel is [New] for a function that reads variables through r, such as a model's forward pass. [Function.Within] then
// chooses where their values come from, so that a tape can take their gradients.
func NewModel(f func(r tensor.Reader, inputs ...*tensor.Tensor) []*tensor.Tensor, opts ...Option) *Function {
	return newFunction(reflect.ValueOf(f), opts, func(r tensor.Reader, inputs []*tensor.Tensor) []*tensor.Tensor {
		return engine.Invoke("trace", func(inputs ...*tensor.Tensor) []*tensor.Tensor { return f(r, inputs...) }, inputs)
	})
}

func newFunction(original reflect.Value, opts []Option, f func(tensor.Reader, []*tensor.Tensor) []*tensor.Tensor) *Function {
	if original.IsNil() {
		panic(engine.Errorf("trace", "the function is nil"))
	}
	fn := &Function{name: runtime.FuncForPC(original.Pointer()).Name(), f: f, maxTraces: 16}
	for _, opt := range opts {
		opt(fn)
	}
	fn.traces.Store(new([]*Trace))
	return fn
}

// Run returns the function's results. It panics with a [*tensor.Error] as the function's ops do, or if the function cannot
// be traced.
func (f *Function) Run(inputs ...*tensor.Tensor) []*tensor.Tensor { return f.run(nil, inputs, nil) }

// Apply is [Function.Run] for a function with one result. It panics if there are more or fewer.
func (f *Function) Apply(inputs ...*tensor.Tensor) *tensor.Tensor {
	outputs := f.Run(inputs...)
	if len(outputs) != 1 {
		panic(engine.Errorf("trace", "%s has %d results; call Run instead of Apply", f.name, len(outputs)))
	}
	return outputs[0]
}

// Within returns [Function.Run], with the variables of [NewModel] read through r: a tape, a pass, a scope or a snapshot.
func (f *Function) Within(r tensor.Reader) func(inputs ...*tensor.Tensor) []*tensor.Tensor {
	return func(inputs ...*tensor.Tensor) []*tensor.Tensor { return f.run(r, inputs, nil) }
}

func (f *Function) run(r tensor.Reader, inputs []*tensor.Tensor, observe graph.Observer) []*tensor.Tensor {
	engine.Check("trace", inputs...)
	if caller, ok := storage.CurrentTracer().(*tracer); ok {
		caller.noteCall(f)
	}
	t := f.find(inputs)
	if t == nil {
		t, inputs = record(f, r, inputs)
		f.keep(t)
	} else if len(t.captures) > 0 {
		inputs = slices.Grow(slices.Clip(inputs), len(t.captures))
		for _, c := range t.captures {
			inputs = append(inputs, c.fetch(r))
		}
	}
	if slices.ContainsFunc(inputs, engine.Recorded) {
		return t.simplified.Replay(inputs)
	}
	return t.program.Run(inputs, observe)
}

// kept returns the traces, which must not be changed.
func (f *Function) kept() []*Trace {
	if f == nil || f.f == nil {
		panic(engine.Errorf("trace", "the Function is nil or zero; make one with trace.New"))
	}
	return *f.traces.Load()
}

func (f *Function) find(inputs []*tensor.Tensor) *Trace {
	for _, t := range f.kept() {
		if slices.EqualFunc(t.signature, inputs, layout.fits) {
			if !t.used.Load() {
				t.used.Store(true)
			}
			return t
		}
	}
	return nil
}

// keep adds a trace, unless another goroutine has just added its like. To make room, it drops the oldest trace that has not
// been used since room was last made.
func (f *Function) keep(t *Trace) {
	f.mu.Lock()
	defer f.mu.Unlock()
	traces := slices.Clone(f.kept())
	if slices.ContainsFunc(traces, func(other *Trace) bool { return slices.EqualFunc(other.signature, t.signature, layout.equal) }) {
		return
	}
	if len(traces) == f.maxTraces {
		idle := max(slices.IndexFunc(traces, func(t *Trace) bool { return !t.used.Load() }), 0)
		for _, t := range traces {
			t.used.Store(false)
		}
		traces = slices.Delete(traces, idle, idle+1)
	}
	f.traces.Store(new(append(traces, t)))
}

// A layout is a dtype and a shape.
type layout struct {
	kind  storage.Kind
	shape *storage.Shape
}

func layoutOf(x *tensor.Tensor) layout { return layout{engine.Header(x).Kind, engine.Header(x).Shape} }

func (l layout) equal(other layout) bool { return l.kind == other.kind && l.shape.Equal(other.shape) }

func (l layout) fits(x *tensor.Tensor) bool { return l.equal(layoutOf(x)) }

func (l layout) String() string { return tensor.DType(l.kind).String() + " " + l.shape.String() }
