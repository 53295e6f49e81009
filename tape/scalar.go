package tape

import (
	"github.com/gradtape/gradtape/internal/count"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/graph"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// In a program of scalars, making tensors costs many times the arithmetic. So the tape runs an element-wise op's own loop,
// and allocates the results in bulk. In float64, the sweep records the op's rule once, as a formula, and from then on runs it
// on Go numbers. The formula runs the rule's own ops, in their order, and so gives the same bits.

// recordScalar runs and records an element-wise op on scalars that no other recorder watches. It returns nil for any other call.
func (t *Tape) recordScalar(c *engine.Call) *tensor.Tensor {
	if c.Op.Loops == nil || c.Op.NoDerivative || c.In.Len() > maxScalarInputs || count.On() {
		return nil
	}
	a, b := engine.Header(c.In.At(0)), engine.Header(c.In.At(c.In.Len()-1))
	own, other := a, b
	if own.Level != &t.level.Level {
		own, other = b, a
	}
	if !own.Single() || own.Beneath.Level != nil || own.Scope != c.Scope || other.Shape != own.Shape || other.Kind != own.Kind {
		return nil
	}
	if other.Level == own.Level {
		if other.Beneath.Level != nil || other.Origin != own.Origin {
			return nil
		}
	} else if other.Level != nil || other.Origin != nil {
		return nil
	}
	loop, rule := &c.Op.Loops(c.Attrs)[own.Kind], t.rules.Find(c.Op)
	if loop.In[0] != own.Kind || loop.In[c.In.Len()-1] != own.Kind || loop.Out != own.Kind {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.log == nil {
		return nil
	}
	y := t.slab.Like(own, t.log.addValue())
	loop.Run(y.Span(), a.Span(), b.Span(), storage.Span{})
	y.Reflect()
	t.log.add(c, engine.One(engine.Tensor(y)), rule, t.level)
	return engine.Tensor(y)
}

// scalarRules holds an op's formulas, by which inputs need a gradient. They outlive a sweep, in the pool of sweeps.
type scalarRules [1 << maxScalarInputs]scalarRule

type scalarRule struct {
	formula *graph.Formula // of the inputs, the output and its gradient; nil if the rule cannot be one
	tried   bool
}

const (
	maxScalarInputs = 2
	// leastScalarPath spares a short tape the recording of formulas.
	leastScalarPath = 32
)

// scalarStep does the work of step on Go numbers, if it can, and reports whether it has.
func (s *sweep) scalarStep(e *entry) bool {
	if len(s.path) < leastScalarPath || e.op.Loops == nil || !e.rule.Builtin || e.inputs > maxScalarInputs || len(e.attrs) > 0 ||
		count.On() { // the counters see only ops on tensors
		return false
	}
	args, needs := s.log.args[e.first:][:e.inputs+1], 0
	for i := range args {
		x := &args[i]
		if x.Shape != storage.ScalarShape || x.Kind != storage.Float64 || !plain(x.Value) {
			return false
		}
		if x.ID != constant && s.slots[x.ID].needed {
			if needs |= 1 << i; !s.unbox(&s.slots[x.ID]) {
				return false
			}
		}
	}
	formula, upstream := s.formula(e, needs&^(1<<e.inputs)), &s.slots[args[e.inputs].ID]
	if formula == nil || !upstream.unboxed {
		return false
	}
	for i := range args {
		if x := args[i].Value; x != nil {
			formula.Set(i, number(x))
		}
	}
	formula.Set(len(args), upstream.number)
	formula.Run()
	for i := range args[:e.inputs] {
		if needs>>i&1 == 0 {
			continue
		}
		slot := &s.slots[args[i].ID]
		if slot.unboxed {
			slot.number += formula.Output(i)
		} else {
			slot.number, slot.unboxed = formula.Output(i), true
		}
		slot.pending--
	}
	return true
}

// plain reports whether a scalar, which may be nil, is nothing more than its number.
func plain(x *tensor.Tensor) bool {
	h := engine.Header(x)
	return h == nil || h.Level == nil && h.Origin == nil && (h.Scope == nil || !h.Scope.Ended())
}

func number(x *tensor.Tensor) float64 { return *(*float64)(engine.Header(x).Span().Data) }

// unbox turns a float64 scalar's gradient so far into a number, and reports whether it could.
func (s *sweep) unbox(slot *slot) bool {
	if slot.inPieces || !plain(slot.sum) {
		return false
	}
	if slot.sum != nil {
		slot.number, slot.unboxed = number(slot.sum), true
		s.drop(slot.sum)
		slot.sum = nil
	}
	return true
}

// box undoes unbox, and returns the tensor's slot.
func (s *sweep) box(id int32) *slot {
	slot := &s.slots[id]
	if slot.unboxed {
		h := storage.New(storage.Float64, storage.ScalarShape, s.frame.Scope)
		*(*float64)(h.Span().Data) = slot.number
		slot.sum, slot.unboxed = engine.Tensor(h), false
	}
	return slot
}

func (s *sweep) formula(e *entry, needs int) *graph.Formula {
	rules := s.formulas[e.op]
	if rules == nil {
		rules = new(scalarRules)
		put(&s.formulas, e.op, rules)
	}
	if !rules[needs].tried {
		rules[needs] = scalarRule{recordFormula(e, needs), true}
	}
	return rules[needs].formula
}

func recordFormula(e *entry, needs int) *graph.Formula {
	n := int(e.inputs)
	return graph.NewFormula(n+2, func(values []*tensor.Tensor) []*tensor.Tensor {
		f := &engine.Frame{Op: e.op, Out: []engine.Arg{argOf(values[n])}, Upstream: values[n+1:]}
		for i, x := range values[:n] {
			f.In, f.Needs = append(f.In, argOf(x)), append(f.Needs, needs>>i&1 != 0)
		}
		grads := e.rule.Gradient(f)
		for i, needed := range f.Needs {
			if !needed {
				grads[i] = values[i] // a stand-in, which nothing reads
			}
		}
		return grads
	})
}
