package trace

import (
	"slices"
	"unsafe"

	"github.com/gradtape/gradtape/gradients"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

type tensors = []*tensor.Tensor

// Cond returns then(inputs) if condition, one bool, is true, and otherwise(inputs) if not. The other branch does not run.
// It works eagerly and in a trace, and can be differentiated to any order.
//
// In a trace, a branch is traced when it is first taken. Both must give the same dtypes and shapes, take every traced tensor
// that they use as an input, and draw no random keys.
func Cond[F tape.Func](condition *tensor.Tensor, then, otherwise F, inputs ...*tensor.Tensor) []*tensor.Tensor {
	all := append(tensors{condition}, inputs...)
	if engine.Check("Cond", all...); !traced(condition) {
		if holds("Cond", condition) {
			return engine.Invoke("Cond", then, inputs)
		}
		return engine.Invoke("Cond", otherwise, inputs)
	}
	yes, no := part(then), part(otherwise)
	return deferred("Cond", func(all ...*tensor.Tensor) tensors { return Cond(all[0], yes.Run, no.Run, all[1:]...) }, all)
}

// While replaces state by body(state) for as long as condition(state), one bool, is true, and returns the last. The body
// must keep the state's dtypes and shapes. It works eagerly and in a trace, and can be differentiated to any order.
//
// In a trace, the two functions are held to the same rules as [Cond]'s, and a gradient runs the loop again on a tape. A loop
// with a fixed count needs no While: a Go loop is unrolled.
func While[C, B tape.Func](condition C, body B, state ...*tensor.Tensor) []*tensor.Tensor {
	if engine.Check("While", state...); slices.ContainsFunc(state, traced) {
		test, step := part(condition), part(body)
		return deferred("While", func(state ...*tensor.Tensor) tensors { return While(test.Run, step.Run, state...) }, state)
	}
	for state = slices.Clone(state); ; {
		answer := engine.Invoke("While", condition, slices.Clone(state))
		if len(answer) != 1 {
			panic(engine.Errorf("While", "the condition returned %d tensors; want one bool", len(answer)))
		}
		if !holds("While", answer[0]) {
			return state
		}
		next := engine.Invoke("While", body, slices.Clone(state))
		if before, after := layouts(state), layouts(next); !slices.EqualFunc(before, after, layout.equal) {
			panic(engine.Errorf("While", "the body turned a state of %v into %v; it must keep the dtypes and shapes", before, after))
		}
		state = next
	}
}

func layouts(ts tensors) []layout {
	ls := make([]layout, len(ts))
	for i, t := range ts {
		ls[i] = layoutOf(t)
	}
	return ls
}

// traced reports whether a tracer is among x's recorders.
func traced(x *tensor.Tensor) bool {
	for h := engine.Header(x); h.Level != nil; h = h.Beneath {
		if _, is := engine.RecorderOf(h.Level).(*tracer); is {
			return true
		}
	}
	return false
}

func holds(op string, condition *tensor.Tensor) bool {
	if condition.DType() != tensor.Bool || condition.Size() != 1 {
		panic(engine.Errorf(op, "the condition is %v; want one bool, such as ops.All gives", layoutOf(condition)))
	}
	return condition.Item() != 0
}

func part[F tape.Func](f F) *Function {
	fn := New(f)
	fn.isPart = true
	if caller, ok := storage.CurrentTracer().(*tracer); ok {
		caller.noteCall(fn)
	}
	return fn
}

// deferred records f as one op, whose kernel runs it on each call's values. Its rule is another such op, which runs f on a
// tape, and so on to any order.
func deferred(name string, f func(...*tensor.Tensor) tensors, inputs tensors) tensors {
	op := &engine.Op{Name: name, Custom: true, Kernel: func(c engine.Call) engine.Tensors { return c.Results(f(c.In.Slice()...)) }}
	op.Rule = &engine.Rule{Reads: engine.ReadsInputs, Gradient: func(frame *engine.Frame) tensors {
		var all tensors
		var needed []int
		for i, x := range frame.In {
			if all = append(all, x.Value); frame.Needs[i] {
				needed = append(needed, i)
			}
		}
		for i, y := range frame.Out {
			if all = append(all, frame.Upstream[i]); frame.Upstream[i] == nil {
				all[len(all)-1] = engine.Zeros(y.Kind, y.Shape, frame.Scope)
			}
		}
		grads := make(tensors, len(frame.In))
		for k, g := range deferred(name+"Grad", pullback(f, len(frame.In), needed, frame.Rules), all) {
			grads[needed[k]] = g
		}
		return grads
	}}
	return engine.Run(engine.Call{Op: op, In: engine.Several(inputs...)}).Slice()
}

// pullback returns the function from f's count inputs, and then the seeds of its results, to the needed inputs' gradients.
func pullback(f func(...*tensor.Tensor) tensors, count int, needed []int, rules *engine.Rules) func(...*tensor.Tensor) tensors {
	return func(all ...*tensor.Tensor) tensors {
		inputs, sources := slices.Clone(all[:count]), make(tensors, len(needed))
		for k, i := range needed {
			sources[k] = inputs[i]
		}
		_, grads := tape.VJP(func(watched ...*tensor.Tensor) tensors {
			for k, i := range needed {
				inputs[i] = watched[k]
			}
			return f(inputs...)
		}, sources, all[count:], tape.Rules((*gradients.Registry)(unsafe.Pointer(rules))))
		return grads
	}
}
