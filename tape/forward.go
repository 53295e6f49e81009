package tape

import (
	"maps"
	"slices"
	"sync"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// JVP returns f's outputs, and the derivative of each along the directions: the Jacobian-vector product. It works in
// forward mode, so its memory does not grow with the length of f.
//
// A direction has its input's dtype and shape; nil makes the input a constant. An output that is not float or complex has
// a nil tangent, and one that depends on no input has zeros. Of the options, only [Rules] has an effect.
// It panics if an output depends on an op that has no rule, or whose rule works on raw slices.
func JVP[F Func](f F, inputs, directions []*tensor.Tensor, opts ...Option) (outputs, tangents []*tensor.Tensor) {
	checkDirections("JVP", inputs, directions)
	r := new(forward)
	r.apply(opts)
	r.level = engine.NewLevel(r)
	defer r.level.Close()
	duals := slices.Clone(inputs)
	for i, d := range directions {
		if d != nil {
			duals[i] = r.dual("JVP", engine.Live(inputs[i]), d, sound)
		}
	}
	outputs = engine.Invoke("JVP", f, duals)
	tangents = make([]*tensor.Tensor, len(outputs))
	for i, y := range outputs {
		switch h := engine.Header(seenFrom(r.level, y)); {
		case !y.DType().IsTrainable():
		case !r.level.Owns(engine.Tensor(h)):
			tangents[i] = ops.ZerosLike(y)
		case h.ID != sound:
			panic(&tensor.Error{Op: "JVP", Err: r.fault(h.ID)})
		default:
			tangents[i] = engine.Tensor(h.Tangent)
		}
	}
	r.level.Close()
	return live(outputs), tangents
}

// forward is the recorder of forward mode. It keeps no log: each handle carries its tangent.
//
// An op that cannot be differentiated is an error only if an output depends on it, so its results carry, as their ID, the
// number of a fault instead.
type forward struct {
	settings
	level *engine.Level

	mu     sync.Mutex
	faults []error
}

// sound is the ID of a handle that has a tangent.
const sound = -1

func (r *forward) dual(op string, x, tangent *tensor.Tensor, id int32) *tensor.Tensor {
	h := r.level.Wrap(op, x, id)
	engine.Header(h).SetTangent(engine.Header(tangent))
	return h
}

func (r *forward) Record(c engine.Call) engine.Tensors {
	below := r.level.Beneath(&c)
	out := engine.Run(below)
	if c.Op.NoDerivative || !slices.ContainsFunc(out.Slice(), trainable) {
		return out
	}
	tangents, id := make([]*tensor.Tensor, out.Len()), int32(sound)
	for i := range c.In.Len() {
		if x := c.In.At(i); r.level.Owns(x) {
			id = max(id, engine.Header(x).ID)
		}
	}
	if id == sound {
		if err := r.push(tangents, &c, &below.In, &out); err != nil {
			id = r.number(err)
		}
	}
	var duals engine.Tensors
	for i, tangent := range tangents {
		y := out.At(i)
		if trainable(y) {
			y = r.dual(c.Op.Name, y, tangent, id)
		}
		duals.Append(y)
	}
	return duals
}

// push finds the tangents of a call's outputs. The op's rule is the linear map u ↦ Jᵀu, so the gradient of the rule with
// respect to u, seeded with the inputs' tangents v, is Jv, whatever u is.
func (r *forward) push(tangents []*tensor.Tensor, c *engine.Call, in, out *engine.Tensors) error {
	rule := r.rules.Find(c.Op)
	if rule == nil {
		return c.Op.NoRule()
	}
	if rule.Hook {
		tangents[0] = engine.Tensor(engine.Header(c.In.At(0)).Tangent)
		return nil
	}
	// Transposing is algebra on the rule's own ops, so a rule that the user has replaced takes no part in it.
	t := New(ZerosIfUnconnected(), transposing(r.rules))
	defer t.Close()
	f := &engine.Frame{Op: c.Op, Attrs: c.Attrs, Scope: c.Scope, Rules: r.rules}
	var q Query
	var grads []*tensor.Tensor
	err := tensor.Try(func() {
		for i := range in.Len() {
			f.In, f.Needs = append(f.In, argOf(in.At(i))), append(f.Needs, r.level.Owns(c.In.At(i)))
		}
		for i := range out.Len() {
			var u *tensor.Tensor
			if trainable(out.At(i)) {
				u = t.Watch(ops.ZerosLike(out.At(i)))
				q.Sources = append(q.Sources, u)
			}
			f.Out, f.Upstream = append(f.Out, argOf(out.At(i))), append(f.Upstream, u)
		}
		grads = rule.Gradient(f)
		checkGradients(f, grads)
	})
	if err != nil {
		return inRule(c.Op, err)
	}
	for i, needed := range f.Needs {
		if needed {
			q.Targets, q.Seeds = append(q.Targets, grads[i]), append(q.Seeds, engine.Tensor(engine.Header(c.In.At(i)).Tangent))
		}
	}
	found, err := t.Query(q)
	if err != nil {
		return err.(*tensor.Error).Err
	}
	for i, u := range f.Upstream {
		if u == nil {
			continue
		}
		tangents[i], found = engine.Live(found[0]), found[1:]
		if r.level.Owns(tangents[i]) { // the rule has captured one of this recorder's tensors
			tangents[i] = engine.Tensor(engine.Header(tangents[i]).Beneath)
		}
	}
	return nil
}

// transposing gives a tape the rules that were added to a registry, but not those that replace a built-in one.
func transposing(rules *engine.Rules) Option {
	added := maps.Clone(rules.Own())
	maps.DeleteFunc(added, func(op string, _ *engine.Rule) bool { return rules.Builtin[op] != nil })
	if len(added) != len(rules.Own()) {
		rules = &engine.Rules{Builtin: rules.Builtin}
		rules.Added.Store(&added)
	}
	return func(s *settings) { s.rules = rules }
}

func argOf(x *tensor.Tensor) engine.Arg {
	return engine.Arg{Value: x, Shape: engine.Header(x).Shape, Kind: engine.Header(x).Kind, ID: constant}
}

// number returns the number of a fault. A loop that meets the same one at each turn adds it once.
func (r *forward) number(fault error) int32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := slices.IndexFunc(r.faults, func(known error) bool { return known.Error() == fault.Error() })
	if id < 0 {
		id, r.faults = len(r.faults), append(r.faults, fault)
	}
	return int32(id)
}

func (r *forward) fault(id int32) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.faults[id]
}
