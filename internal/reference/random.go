package reference

import (
	"math"
	"slices"
	"strings"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// A Source makes choices. A *rand.Rand is one.
type Source interface {
	// IntN returns a number from 0 to n-1.
	IntN(n int) int
}

// Random draws a program of up to the given number of steps, on float64 inputs, with seeds and directions. Every value in it
// is finite and of moderate size. It has no StopGradient, but may meet a corner. Its shapes include scalars, empty axes,
// axes of size 1, views, and sizes on both sides of the vector width.
func Random(source Source, steps int) Case {
	d := &drawing{Source: source, gen: tensor.NewGenerator(uint64(source.IntN(1 << 30)))}
	shape := d.shape()
	d.addInput(shape)
	for range d.IntN(3) {
		if other := slices.Clone(shape[d.IntN(len(shape)+1):]); len(other) > 0 && d.IntN(3) == 0 {
			other[d.IntN(len(other))] = 1
			d.addInput(other)
		} else {
			d.addInput(other)
		}
	}
	d.Inputs = append(d.Inputs, tensor.Vector(0, 1, 0))
	d.Directions = append(d.Directions, nil)
	d.values = slices.Clone(d.Inputs)

	for tries, want := 0, 1+d.IntN(steps); len(d.Steps) < want && tries < 10*steps; tries++ {
		d.try(d.step())
	}
	if len(d.Steps) == 0 {
		d.try(Step{Op: "Sin", Args: []Arg{{}}})
	}
	for _, y := range d.Outputs {
		var seed *tensor.Tensor
		if y.DType().IsTrainable() {
			seed = d.gen.Normal(tensor.Float64, 0, 1, y.Shape()...)
		}
		d.Seeds = append(d.Seeds, seed)
	}
	d.Name, d.Tolerance = d.Steps.String(), 1e-9
	return d.Case
}

type drawing struct {
	Source
	Case
	gen    *tensor.Generator
	values []*tensor.Tensor
	last   int // the value that the next step goes on from
}

func (d *drawing) shape() []int {
	shape := make([]int, pick(d, 2, 1, 3, 0, 2, 1, 2))
	for i := range shape {
		shape[i] = pick(d, 2, 3, 4, 1, 2, 3, 5, 3, 2, 3, 4, 1, 2, 3, 2, 0)
	}
	if n := len(shape); (n == 1 || n == 2) && d.IntN(4) == 0 {
		shape[n-1] = pick(d, 7, 8, 9, 15, 16, 17, 33)
	}
	return shape
}

func (d *drawing) addInput(shape []int) {
	d.Inputs = append(d.Inputs, d.gen.Uniform(tensor.Float64, pick(d, -2, 0.1, -0.9), pick(d, 2, 0.9), shape...))
	d.Directions = append(d.Directions, d.gen.Normal(tensor.Float64, 0, 1, shape...))
}

func pick[T any](s Source, choices ...T) T { return choices[s.IntN(len(choices))] }

var (
	unaryOps = strings.Fields(`Sin Cos Tanh Exp Square Neg Sigmoid Relu Abs Sqrt Rsqrt Reciprocal Log Log1p Expm1 Log2 Log10 Tan
		Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erf Erfc Erfinv Lgamma Digamma Gelu GeluTanh Silu Softplus LogSigmoid Identity
		Floor Sign Trace Diagonal DiagEmbed Inverse Det LogAbsDet`)
	binaryOps = strings.Fields(`Add Mul Sub Div Add Mul Pow Maximum Minimum Atan2 Hypot LogAddExp XLogY DivNoNan Mod`)
	tensorOps = strings.Fields(`AddN SquaredError SigmoidCrossEntropy SoftmaxCrossEntropy Solve MatMul`)
	reducers  = strings.Fields(`Sum Mean Max Min Prod LogSumExp Variance Std Norm`)
	axisOps   = strings.Fields(`Softmax LogSoftmax CumSum CumProd Sort ExpandDims Squeeze Unstack`)
)

// step draws a step from the last value. It may be invalid.
func (d *drawing) step() Step {
	x, other, dims := Arg{Index: d.last}, Arg{Index: d.IntN(len(d.values))}, d.values[d.last].Shape()
	axis, size := d.IntN(max(len(dims), 1)), 1
	if len(dims) > 0 {
		size = dims[axis]
		axis -= d.IntN(2) * len(dims)
	}
	along := attr.Int("axis", axis)
	on := func(op string, attrs ...attr.Attr) Step { return Step{op, []Arg{x}, attrs} }
	switch d.IntN(16) {
	case 0, 1, 2, 3:
		return on(pick(d, unaryOps...))
	case 4, 5, 6, 7:
		if d.IntN(5) == 0 {
			other = Arg{Number: new(pick(d, 2, 0.5, -1.5, 3))}
		}
		return Step{Op: pick(d, binaryOps...), Args: pick(d, []Arg{x, other}, []Arg{other, x})}
	case 8:
		return Step{Op: pick(d, tensorOps...), Args: []Arg{x, other}}
	case 9:
		return on(pick(d, reducers...), attr.Ints("axes", pick(d, []int{axis}, nil)...), attr.Bool("keep_dims", d.IntN(2) == 0))
	case 10:
		return on(pick(d, axisOps...), along)
	case 11:
		return Step{"MatMul", []Arg{x, other}, attr.List{attr.Bool("transpose_a", d.IntN(2) == 0), attr.Bool("transpose_b", d.IntN(2) == 0)}}
	case 12:
		start := d.IntN(size/2 + 1)
		return on("Slice", along, attr.Int("start", start), attr.Int("stop", size-d.IntN((size-start)/2+1)), attr.Int("step", 1+d.IntN(2)))
	case 13:
		return pick(d,
			Step{pick(d, "Concat", "Stack"), []Arg{x, other}, attr.List{along}},
			Step{"Gather", []Arg{x, {Index: len(d.Inputs) - 1}}, attr.List{along}},
			on("Split", along, attr.Ints("sizes", size-size/2, size/2)))
	case 14:
		return pick(d,
			on("Reshape", attr.Shape("shape", -1)), on("Transpose", attr.Ints("order")), on("Flip", attr.Ints("axes", axis)),
			on("Roll", attr.Int("shift", 1), along), on("BroadcastTo", attr.Shape("shape", append([]int{2}, dims...)...)))
	}
	return pick(d,
		on("LeakyRelu", attr.Float("slope", 0.1)), on("Elu", attr.Float("alpha", 1.5)), on("Tril", attr.Int("offset", 0)),
		on("Clamp", attr.Float("low", -0.5), attr.Float("high", 1.25)))
}

// try adds the step to the program, if it runs and its results are tame.
func (d *drawing) try(s Step) {
	outputs, err := ops.Run(s.Op, s.Inputs(d.values), s.Attrs...)
	if err != nil || len(outputs) == 0 || len(outputs) > 5 || outputs[0].DType() != tensor.Float64 || outputs[0].Size() > 200 {
		return
	}
	for _, y := range outputs {
		if slices.ContainsFunc(tensor.Values[float64](y), func(v float64) bool { return !(math.Abs(v) < 100) }) {
			return
		}
	}
	d.Steps, d.Outputs, d.last = append(d.Steps, s), outputs, len(d.values)
	d.values = append(d.values, outputs...)
}
