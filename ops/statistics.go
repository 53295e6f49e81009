package ops

import (
	"cmp"
	"math"
	"slices"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/kernel"
	"github.com/gradtape/gradtape/tensor"
)

// LogSumExp returns Log(Sum(Exp(x), axes...)), without overflow. Of nothing, or of elements that are all -Inf, it is -Inf,
// with zero gradient. It panics as [Sum] does, or unless x is a float.
func LogSumExp(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	return engine.Apply(logSumExpOp, reduction(axes), x)
}

var logSumExpOp = &engine.Op{Name: "LogSumExp", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x := c.In.At(0)
	checkRealFloat(c.Op.Name, x)
	if x.Size() == 0 {
		return engine.One(reduceAxes(&c, x, math.Inf(-1), nil))
	}
	top := extremes(&c, x, 0, true)
	top = Where(IsFinite(top), top, 0)
	return engine.One(Add(Log(reduceAxes(&c, Exp(Sub(x, unreduced(&c, top))), 0, sumMiddle)), top))
}}

// unreduced returns the result of a reduction with the reduced axes at size 1, so that it broadcasts against the input.
func unreduced(c *engine.Call, y *tensor.Tensor) *tensor.Tensor {
	var room [8]int
	axes, _ := reducedAxes(c, room[:0])
	return c.View(y, 0, axes.Shape(room[:0], engine.Dims(c.In.At(0)), true)...)
}

// checkRealFloat panics in the name of op unless x has one of the four float dtypes.
func checkRealFloat(op string, x *tensor.Tensor) {
	if engine.Check(op, x); x.DType().IsComplex() {
		panic(engine.Errorf(op, "dtype %v is not supported; it takes real floats only", x.DType()))
	}
	engine.CheckFloats(op, x)
}

// Variance returns the mean squared distance of x from its mean along the axes, which are given as to [Sum]. It divides by
// the count, as NumPy does. It stays accurate far from 0. It panics as Sum does, or unless x is a float.
func Variance(x *tensor.Tensor, axes ...int) *tensor.Tensor {
	return VarianceWith(x, VarianceOptions{}, axes...)
}

// VarianceOptions are the options of a variance or a standard deviation.
type VarianceOptions struct {
	// Correction is taken off the count. 1 gives the unbiased variance of a sample, which is PyTorch's default.
	// If no count is left, the result is NaN or +Inf.
	Correction int
}

// VarianceWith is [Variance] with options.
func VarianceWith(x *tensor.Tensor, o VarianceOptions, axes ...int) *tensor.Tensor {
	return dispersion("Variance", x, o, axes, func(deviations *tensor.Tensor, count float64) *tensor.Tensor {
		return Div(Sum(Square(deviations), axes...), count)
	})
}

// Std returns the square root of [Variance], even where the squares overflow or underflow. Its gradient is 0 where it is 0.
func Std(x *tensor.Tensor, axes ...int) *tensor.Tensor { return StdWith(x, VarianceOptions{}, axes...) }

// StdWith is [Std] with options.
func StdWith(x *tensor.Tensor, o VarianceOptions, axes ...int) *tensor.Tensor {
	return dispersion("Std", x, o, axes, func(deviations *tensor.Tensor, count float64) *tensor.Tensor {
		return Div(Norm(deviations, axes...), math.Sqrt(count))
	})
}

// dispersion gives a measure the deviations of x from its mean, and their corrected count.
func dispersion(op string, x *tensor.Tensor, o VarianceOptions, axes []int,
	measure func(deviations *tensor.Tensor, count float64) *tensor.Tensor) *tensor.Tensor {
	checkRealFloat(op, x)
	reduced, count := engine.NewAxes(op, reduction(axes).Ints("axes"), engine.Dims(x)), 1.0
	for axis, size := range engine.Dims(x) {
		if reduced.Has(axis) {
			count *= float64(size)
		}
	}
	keeping := append(slices.Clone(axes), KeepDims)
	out := engine.Widened(op, engine.One(x), func(in engine.Tensors) engine.Tensors {
		// The second mean takes out the rounding of the first, so that equal elements deviate by exactly 0.
		near := Sub(in.At(0), Mean(StopGradient(in.At(0)), keeping...))
		return engine.One(measure(Sub(near, Mean(near, keeping...)), max(count-float64(o.Correction), 0)))
	})
	return out.At(0)
}

// Norm returns the Euclidean length of x along the axes, which are given as to [Sum], even where the squares overflow or
// underflow. Its gradient is 0 where it is 0. It panics as Sum does, or unless x is a float.
func Norm(x *tensor.Tensor, axes ...int) *tensor.Tensor { return NormWith(x, NormOptions{}, axes...) }

// NormOptions are the options of a vector norm.
type NormOptions struct {
	// Ord is the p of Sum(Abs(x)^p)^(1/p), and 0 stands for 2. +Inf gives the greatest magnitude and -Inf the least,
	// with the gradient shared among ties.
	Ord float64
}

// NormWith is [Norm] with options. It panics if Ord is NaN, or is negative and one of the axes is empty.
func NormWith(x *tensor.Tensor, o NormOptions, axes ...int) *tensor.Tensor {
	return engine.Apply(normOp, append(reduction(axes), attr.Float("ord", cmp.Or(o.Ord, 2))), x)
}

var normOp = &engine.Op{Name: "Norm", Widen: true, Kernel: func(c engine.Call) engine.Tensors {
	x, p := c.In.At(0), c.Attrs.Float("ord")
	if checkRealFloat(c.Op.Name, x); math.IsNaN(p) {
		panic(c.Errorf("the order is NaN"))
	}
	if p < 0 {
		checkChoices(&c)
	}
	switch {
	case p == 1 || x.Size() == 0:
		return engine.One(reduceAxes(&c, Abs(x), 0, sumMiddle))
	case math.IsInf(p, 0):
		return engine.One(extremes(&c, Abs(x), 0, p > 0))
	case p == 2:
		if squares := reduceAxes(&c, Square(x), 0, sumMiddle); wellInRange(squares) {
			return engine.One(Sqrt(squares))
		}
	}
	magnitudes := Abs(x)
	scale := extremes(&c, magnitudes, 0, p > 0)
	scale = Where(And(IsFinite(scale), NotEqual(scale, 0)), scale, 1)
	powers := Pow(Div(magnitudes, unreduced(&c, scale)), p)
	return engine.One(Mul(Pow(reduceAxes(&c, powers, 0, sumMiddle), 1/p), scale))
}}

// wellInRange reports whether no sum of squares has overflowed, or is so small that underflow may have spoilt it.
func wellInRange(squares *tensor.Tensor) bool {
	if squares.DType() == tensor.Float32 {
		return within(engine.Data[float32](squares), 0x1p-80, math.MaxFloat32)
	}
	return within(engine.Data[float64](squares), 0x1p-900, math.MaxFloat64)
}

func within[E kernel.Float](x []E, low, high E) bool {
	return slices.Min(x) >= low && slices.Max(x) <= high
}
