package trace

import (
	"fmt"
	"slices"
	"sync"

	"github.com/gradtape/gradtape/internal/count"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/graph"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// A tracer is the recorder that builds a graph. The ops really run beneath it, on the first call's values, so that they check
// their own arguments and give their own shapes. Its level never closes: a tensor that outlives the trace must not pass for
// a plain one.
type tracer struct {
	level  *engine.Level
	name   string
	isPart bool

	mu         sync.Mutex
	*recording // nil once the trace has ended
}

type recording struct {
	trace  *Trace
	reader tensor.Reader    // the first call's
	outer  storage.Tracer   // the one that was recording this goroutine before
	values []*tensor.Tensor // of the graph's inputs in the first call, as its caller would see them
	read   map[variableRead]*tensor.Tensor
}

// A capture is an input of a graph that is not an argument: a variable or a random draw.
type capture struct {
	variableRead
	draw func() *storage.Header
}

type variableRead struct {
	variable *tensor.Variable
	constant bool // it is read by Value, and not through the call's reader
}

func (c capture) fetch(r tensor.Reader) *tensor.Tensor {
	switch {
	case c.draw != nil:
		return engine.Tensor(c.draw())
	case c.constant || r == nil:
		return c.variable.Value()
	}
	x, cell := r.Read(c.variable), engine.Cell("trace", c.variable)
	engine.Check("trace", x)
	if want := (layout{cell.Kind, cell.Shape}); !want.fits(x) {
		panic(engine.Errorf("trace", "the reader gave %v for a variable of %v", layoutOf(x), want))
	}
	return x
}

// record traces f. It also returns the graph's inputs for this call, since drawing them again would skip random keys.
func record(f *Function, r tensor.Reader, inputs []*tensor.Tensor) (*Trace, []*tensor.Tensor) {
	count.Traces.Add(1)
	trace := &Trace{recorded: new(graph.Graph)}
	rec := &recording{trace: trace, reader: r, outer: storage.CurrentTracer(), read: map[variableRead]*tensor.Tensor{}}
	t := &tracer{name: f.name, isPart: f.isPart, recording: rec}
	t.level = engine.NewLevel(t)
	t.level.Forbid = t.forbid
	defer t.end()

	handles := make([]*tensor.Tensor, len(inputs))
	for i, x := range inputs {
		trace.signature, handles[i] = append(trace.signature, layoutOf(x)), t.input(x)
	}
	var outputs []*tensor.Tensor
	storage.WithTracer(t, func() { outputs = f.f(t, handles) })

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, y := range outputs {
		trace.recorded.Outputs = append(trace.recorded.Outputs, t.id("trace", t.own(y)))
	}
	trace.simplified = trace.recorded.Simplify()
	trace.program = graph.Compile(trace.simplified)
	return trace, rec.values
}

func (t *tracer) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recording = nil
}

// input adds an input to the graph, and returns the handle that stands for it.
func (t *tracer) input(x *tensor.Tensor) *tensor.Tensor {
	h := engine.Header(x)
	t.values = append(t.values, x)
	return t.level.Wrap("trace", engine.Tensor(h.Detach()), t.trace.recorded.AddInput(h))
}

// own returns a result without the handles of tapes that the function has made and left open.
func (t *tracer) own(y *tensor.Tensor) *tensor.Tensor {
	h := engine.Header(y).Live()
	for h.Level != nil && h.Level.Inside(&t.level.Level) && h.Level.Forbid == nil {
		h = h.Beneath.Live()
	}
	return engine.Tensor(h)
}

// id returns a tensor's number in the graph.
func (t *tracer) id(op string, x *tensor.Tensor) graph.ID {
	h := engine.Header(x)
	switch {
	case t.level.Owns(x):
		return h.ID
	case h.CheckValue() != nil:
		panic(misuse(op, "%s uses a tensor of another trace; make it an input", t.name))
	case engine.Recorded(x):
		panic(misuse(op, "%s has captured a tensor that a tape watches, whose gradient the trace would lose; make it an input, "+
			"or read variables through the reader of trace.NewModel", t.name))
	}
	return t.trace.recorded.AddConstant(h)
}

// lock panics in the name of op if the trace has ended.
func (t *tracer) lock(op string) {
	if t.mu.Lock(); t.recording == nil {
		t.mu.Unlock()
		panic(&tensor.Error{Op: op, Err: t.outlived()})
	}
}

func (t *tracer) Record(c engine.Call) engine.Tensors {
	in := t.ids(&c)
	var out, handles engine.Tensors
	if c.Op.Custom { // a user's kernel runs again at each call, so whatever it reads or draws is fresh
		below := t.level.Beneath(&c)
		storage.WithTracer(nil, func() { out = engine.Run(below) })
	} else {
		out = t.level.RunBeneath(&c)
	}
	t.lock(c.Op.Name)
	defer t.mu.Unlock()
	first := t.trace.recorded.AddOp(c.Op, c.Attrs, in, out)
	for i := range out.Len() {
		handles.Append(t.level.Wrap(c.Op.Name, out.At(i), first+graph.ID(i)))
	}
	c.Op.Mark(handles, c.In.Origin()) // a variable's mark is on its handle, which the kernel has not seen
	return handles
}

func (t *tracer) ids(c *engine.Call) []graph.ID {
	t.lock(c.Op.Name)
	defer t.mu.Unlock()
	in := make([]graph.ID, c.In.Len())
	for i := range in {
		in[i] = t.id(c.Op.Name, c.In.At(i))
	}
	return in
}

// Read implements [tensor.Reader].
func (t *tracer) Read(v *tensor.Variable) *tensor.Tensor {
	engine.Cell("Read", v)
	return t.capture("Read", capture{variableRead: variableRead{variable: v}})
}

// Value implements [storage.Tracer].
func (t *tracer) Value(c *storage.Cell) *storage.Header {
	return engine.Header(t.capture("Value", capture{variableRead: variableRead{engine.Variable(c), true}}))
}

// Draw implements [storage.Tracer].
func (t *tracer) Draw(draw func() *storage.Header) *storage.Header {
	if t.isPart {
		panic(misuse("Generator", "a part of a Cond or a While draws random numbers, which its gradient could not repeat; "+
			"draw a key outside, and make it an input"))
	}
	return engine.Header(t.capture("Generator", capture{draw: draw}))
}

// RefuseChange implements [storage.Tracer].
func (t *tracer) RefuseChange() {
	panic(misuse("Assign", "%s changes a variable, which its trace would not repeat; return the new value, and assign it outside", t.name))
}

// capture returns a new handle on a captured input. A variable is one input, however often it is read.
func (t *tracer) capture(op string, c capture) *tensor.Tensor {
	t.lock(op)
	defer t.mu.Unlock()
	x := t.read[c.variableRead]
	if x == nil {
		storage.WithTracer(t.outer, func() { x = c.fetch(t.reader) })
		x, t.trace.captures = t.input(x), append(t.trace.captures, c)
		if c.draw == nil {
			t.read[c.variableRead] = x
		}
	}
	return t.level.Wrap(op, engine.Tensor(engine.Header(x).Beneath), engine.Header(x).ID)
}

func (t *tracer) noteCall(f *Function) {
	t.lock("trace")
	defer t.mu.Unlock()
	if !slices.Contains(t.trace.calls, f) {
		t.trace.calls = append(t.trace.calls, f)
	}
}

// forbid is the error for Go code that looks at a traced value.
func (t *tracer) forbid() error {
	return fmt.Errorf("at %v: the tensor is traced, in %s, so its value differs from call to call; branch with trace.Cond or "+
		"ops.Where, loop with trace.While, or return it as a result", engine.Callers().User(), t.name)
}

func (t *tracer) outlived() error {
	return misuse("", "the tensor belongs to a trace of %s that has ended; return it as a result instead of keeping it, and "+
		"give it to a Cond or a While as an input", t.name).Err
}

func misuse(op, format string, args ...any) *tensor.Error {
	return engine.Errorf(op, "at %v: %s", engine.Callers().User(), fmt.Sprintf(format, args...))
}
