package ops

import (
	"slices"

	"github.com/gradtape/gradtape/internal/backward"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// LSTM runs a long short-term memory layer over whole sequences, from the state h and c [batch, hidden]. gates
// [batch, time, 4*hidden] is the inputs' share of the gates with every bias added, and weight [4*hidden, hidden] is the
// state's. The gates are in PyTorch's order. Step t is
//
//	i, f, g, o = gates[:, t] + h × weightᵀ
//	c = Sigmoid(f) * c + Sigmoid(i) * Tanh(g)
//	h = Sigmoid(o) * Tanh(c)
//
// It returns each step's h, as [batch, time, hidden], and the last state. lengths is nil, or integers [batch]: past its length
// a sequence keeps its state and has outputs of zero, whatever its gates are.
// It panics if the sizes do not match, or a length is not from 0 to time.
func LSTM(gates, weight, h, c, lengths *tensor.Tensor) (outputs, lastH, lastC *tensor.Tensor) {
	in := engine.Several(gates, weight, h, c)
	if lengths != nil {
		in.Append(lengths)
	}
	out := engine.Run(engine.Call{Op: lstmOp, In: in})
	return out.At(0), out.At(1), out.At(2)
}

// lstmOp has a fourth result, which only its fused backward op reads. That holds floats in an integer dtype of their size,
// so that no tape or checker looks for its derivative.
var lstmOp = engine.FloatOp("LSTM", lstm[float32], lstm[float64])

func lstm[E kernel.Float](c engine.Call) engine.Tensors {
	in := append(c.In.Slice(), nil)
	gates, weight, h, cell, lengths := in[0], in[1], in[2], in[3], in[4]
	dtype := c.SameDType(gates, weight, h, cell)
	if gates.Rank() != 3 || weight.Rank() != 2 || weight.Dim(0) != 4*weight.Dim(1) || gates.Dim(2) != weight.Dim(0) {
		panic(c.Errorf("the gates are %v and the weight is %v; want [batch time 4*hidden] and [4*hidden hidden]", gates.Shape(), weight.Shape()))
	}
	batch, time, hidden := gates.Dim(0), gates.Dim(1), weight.Dim(1)
	if !slices.Equal(engine.Dims(h), []int{batch, hidden}) || !slices.Equal(engine.Dims(h), engine.Dims(cell)) {
		panic(c.Errorf("h is %v and c is %v; want [%d %d], for gates of %v", h.Shape(), cell.Shape(), batch, hidden, gates.Shape()))
	}
	if lengths != nil && (!lengths.DType().IsInteger() || lengths.Rank() != 1 || lengths.Size() != batch) {
		panic(c.Errorf("the lengths are %v %v; want integers of shape [%d]", lengths.DType(), lengths.Shape(), batch))
	}
	outputs, lastH, lastC := c.New(dtype, batch, time, hidden), c.NewLike(h), c.NewLike(h)
	opaque := tensor.Int64
	if dtype == tensor.Float32 {
		opaque = tensor.Int32
	}
	saved := c.New(opaque, time, batch, kernel.LSTMSaved*hidden)
	copy(engine.Data[E](lastH), engine.Data[E](h))
	copy(engine.Data[E](lastC), engine.Data[E](cell))
	backward.LSTMOf[E](c.Op.Name, weight, h, outputs, saved, lengths).Forward(engine.Data[E](lastH), engine.Data[E](lastC), engine.Data[E](gates))
	return engine.Several(outputs, lastH, lastC, saved)
}
