package checker

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// A spy is a recorder that shows each op to a function. Unlike a tape, it follows values through StopGradient and through
// integers. It sees the backward pass of any tape that the function under test makes.
type spy struct {
	level *engine.Level
	mu    sync.Mutex
	// see is given each call beneath the spy, with which of its inputs are followed. It runs the call.
	see func(c engine.Call, followed []bool) engine.Tensors
}

func (s *spy) Record(c engine.Call) engine.Tensors {
	followed := make([]bool, c.In.Len())
	for i := range followed {
		followed[i] = s.level.Owns(c.In.At(i))
	}
	out := s.see(s.level.Beneath(&c), followed)
	var handles engine.Tensors
	for i := range out.Len() {
		handles.Append(s.follow(out.At(i)))
	}
	return handles
}

func (s *spy) follow(x *tensor.Tensor) *tensor.Tensor {
	return s.level.Wrap("Check", engine.Live(x), 0)
}

// run calls a subject under the spy, and returns its outputs and which of them are followed.
func (s *spy) run(sub *subject, inputs []*tensor.Tensor) (outputs []*tensor.Tensor, followed []bool) {
	s.level = engine.NewLevel(s)
	defer s.level.Close()
	inputs = slices.Clone(inputs)
	for i, x := range inputs {
		if !sub.fixed[i] {
			inputs[i] = s.follow(x)
		}
	}
	outputs = sub.call(inputs)
	for _, y := range outputs {
		followed = append(followed, s.level.Owns(engine.Live(y)))
	}
	return outputs, followed
}

// rounding returns the typical rounding error of the outputs, weighted by a seed, and the coarsest precision on the way to
// them. Each intermediate value contributes its own rounding times its gradient, so cancellation is accounted for.
func (s *subject) rounding(seed []float64) (float64, precision) {
	tp := s.newTape()
	defer tp.Close()
	inputs, values := s.watch(tp, s.inputs)
	var watcher spy
	watcher.see = func(c engine.Call, _ []bool) engine.Tensors {
		out := engine.Run(c)
		watcher.mu.Lock()
		defer watcher.mu.Unlock()
		values = append(values, out.Slice()...)
		return out
	}
	outputs, _ := watcher.run(s, inputs)
	level := engine.Header(values[0]).Level
	values = slices.DeleteFunc(values, func(y *tensor.Tensor) bool {
		return engine.Header(y).Check() != nil || engine.Header(engine.Live(y)).Level != level
	})
	var noise norm
	p := double
	add := func(y *tensor.Tensor, gradient []float64) {
		epsilon := precisions[y.DType()].epsilon
		for i, x := range flatten(y) {
			noise.add(epsilon * x * gradient[i])
		}
		p = p.coarser(y.DType())
	}
	seeds := unflattenAll(seed, outputs)
	for i, g := range query(tp, outputs, seeds, values) {
		add(values[i], flatten(g))
	}
	for i, y := range outputs {
		add(y, flatten(seeds[i]))
	}
	return noise.value(), p
}

// A step is one op as it really ran.
type step struct {
	call     engine.Call // with bare inputs
	outputs  []*tensor.Tensor
	followed []bool // for each input, whether ops lead to it from a checked input
	watched  []bool // whether a gradient flows back that way too
	position position
}

// A history is one run of a subject.
type history struct {
	steps    []step
	outputs  []*tensor.Tensor
	followed []bool // for each output
}

// history runs a subject, and notes each op. If alter is not nil, it may change the n-th call before that is run.
func (s *subject) history(inputs []*tensor.Tensor, alter func(n int, c *engine.Call)) (h history, err error) {
	tp := s.newTape()
	defer tp.Close()
	var watcher spy
	watcher.see = func(c engine.Call, followed []bool) engine.Tensors {
		watcher.mu.Lock()
		n := len(h.steps)
		h.steps = append(h.steps, step{})
		watcher.mu.Unlock()
		if alter != nil {
			alter(n, &c)
		}
		out := engine.Run(c)
		st := step{call: engine.Call{Op: c.Op, Attrs: c.Attrs}, followed: followed, position: userCall()}
		for _, x := range c.In.Slice() {
			st.call.In.Append(bare(x))
			st.watched = append(st.watched, engine.Recorded(x))
		}
		for _, y := range out.Slice() {
			st.outputs = append(st.outputs, bare(y))
		}
		watcher.mu.Lock()
		defer watcher.mu.Unlock()
		h.steps[n] = st
		return out
	}
	err = protect(func() {
		inputs, _ = s.watch(tp, inputs)
		h.outputs, h.followed = watcher.run(s, inputs)
	})
	h.steps = slices.DeleteFunc(h.steps, func(st step) bool { return st.call.Op == nil }) // panicked, and was recovered
	return h, err
}

// A position is a place in a source file.
type position struct {
	file string
	line int
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

var library = strings.TrimSuffix(reflect.TypeFor[position]().PkgPath(), "checker")

// userCall returns the innermost call on the stack that is neither the library's nor Go's.
func userCall() position {
	var callers [128]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var f runtime.Frame
		f, more = frames.Next()
		path, ours := strings.CutPrefix(f.Function, library)
		ours = ours && !strings.HasPrefix(path, "examples/") && !strings.HasSuffix(f.File, "_test.go")
		if !ours && !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, "reflect.") {
			return position{f.File, f.Line}
		}
	}
	return position{}
}
