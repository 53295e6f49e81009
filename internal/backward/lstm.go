package backward

import (
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// LSTMOf returns the run that ops.LSTM's tensors describe. lengths may be nil; it panics in the name of op if one is out
// of range.
func LSTMOf[E kernel.Float](op string, weight, h, outputs, saved, lengths *tensor.Tensor) *kernel.LSTM[E] {
	p := &kernel.LSTM[E]{
		Batch: outputs.Dim(0), Time: outputs.Dim(1), Hidden: outputs.Dim(2),
		Weight: engine.Data[E](weight), H: engine.Data[E](h), Outputs: engine.Data[E](outputs), Saved: engine.Data[E](saved),
	}
	if lengths != nil {
		p.Lengths = engine.Integers(op, lengths)
	}
	for row, length := range p.Lengths {
		if length < 0 || length > int64(p.Time) {
			panic(engine.Errorf(op, "sequence %d has length %d; want 0 to %d", row, length, p.Time))
		}
	}
	return p
}

// LSTMGrad returns the gradients of ops.LSTM's float inputs, given those of its three results. lengths may be nil. It has no
// rule, and serves a backward pass that nothing records.
func LSTMGrad(g, gh, gc, weight, h, outputs, saved, lengths *tensor.Tensor) engine.Tensors {
	in := engine.Several(g, gh, gc, weight, h, outputs, saved)
	if lengths != nil {
		in.Append(lengths)
	}
	return engine.Run(engine.Call{Op: lstmGradOp, In: in})
}

var lstmGradOp = engine.FloatOp("LSTMGrad", lstmGrad[float32], lstmGrad[float64])

func lstmGrad[E kernel.Float](c engine.Call) engine.Tensors {
	in := append(c.In.Slice(), nil)
	g, gh, gc, weight, h, outputs, saved, lengths := in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7]
	p := LSTMOf[E](c.Op.Name, weight, h, outputs, saved, lengths)
	dGates, dWeight, dh, dc := c.New(g.DType(), p.Batch, p.Time, 4*p.Hidden), c.NewLike(weight), c.NewLike(h), c.NewLike(h)
	copy(engine.Data[E](dh), engine.Data[E](gh))
	copy(engine.Data[E](dc), engine.Data[E](gc))
	p.Backward(engine.Data[E](dGates), engine.Data[E](dWeight), engine.Data[E](dh), engine.Data[E](dc), engine.Data[E](g))
	return engine.Several(dGates, dWeight, dh, dc)
}
