package optim

import (
	"fmt"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/nn/internal/saved"
	"github.com/gradtape/gradtape/tensor"
)

// A field is one named part of an optimizer's state.
type field struct {
	get     func() *tensor.Tensor // may give storage that the next step overwrites
	set     func(*tensor.Tensor)
	counter bool
}

func counter[E bool | int | int64 | float64](at *E) field {
	return field{
		get:     func() *tensor.Tensor { return tensor.Scalar(*at) },
		set:     func(t *tensor.Tensor) { *at = tensor.Values[E](t)[0] },
		counter: true,
	}
}

func buffer(own *tensor.Tensor) field {
	return field{
		get: func() *tensor.Tensor { return own },
		set: func(t *tensor.Tensor) { copy(engine.Header(own).Bytes(), engine.Header(t).Bytes()) },
	}
}

func (o *Optimizer) fields() map[string]field {
	fields := map[string]field{"step": counter(&o.steps)}
	if o.batches > 1 {
		fields["pending"], fields["pending_weight"] = counter(&o.pending), counter(&o.pendingWeight)
	}
	for _, s := range o.slots {
		fields[s.Name+"/step"] = counter(&s.steps)
		for i, name := range s.rule.moments {
			fields[s.Name+"/"+name] = buffer(s.moments[i])
		}
		if s.mean != nil {
			fields[s.Name+"/pending"], fields[s.Name+"/pending_mean"] = counter(&s.pending), buffer(s.mean)
		}
	}
	return fields
}

// State returns a copy of all that the optimizer remembers, under names such as "head.weight/exp_avg". Rates and other
// settings are not part of it. A trainer's checkpoint holds it.
func (o *Optimizer) State() map[string]*tensor.Tensor {
	state := map[string]*tensor.Tensor{}
	for name, f := range o.fields() {
		state[name] = engine.Tensor(engine.Header(f.get()).Copy(nil))
	}
	return state
}

// Restore takes up what [Optimizer.State] gave, matching by name.
// An error lists every name that is missing, extra or misshapen, and means that nothing has changed.
func (o *Optimizer) Restore(state map[string]*tensor.Tensor) error {
	fields, want := o.fields(), map[string]*tensor.Tensor{}
	for name, f := range fields {
		want[name] = f.get()
	}
	if err := saved.Check(want, state); err != nil {
		return err
	}
	for name, f := range fields {
		if f.counter && !isAmount(state[name].Item()) {
			return fmt.Errorf("the optimizer's %s is %v; want 0 or more", name, state[name].Item())
		}
	}
	for name, f := range fields {
		f.set(state[name])
	}
	return nil
}
