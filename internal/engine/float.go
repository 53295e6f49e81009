package engine

import "github.com/gradtape/gradtape/tensor"

// FloatOp returns an op whose first input is of a float dtype, which chooses the kernel. The 16-bit floats are widened.
func FloatOp(name string, single, double func(Call) Tensors) *Op {
	return &Op{Name: name, Widen: true, Kernel: func(c Call) Tensors {
		if CheckFloats(name, c.In.At(0)) == tensor.Float32 {
			return single(c)
		}
		return double(c)
	}}
}

// CheckFloats is [Check] for tensors that must share a float dtype, which it returns.
func CheckFloats(op string, inputs ...*tensor.Tensor) tensor.DType {
	Check(op, inputs...)
	dtype := SameDType(op, inputs[0], inputs[1:]...)
	if !dtype.IsFloat() {
		panic(Errorf(op, "dtype %v is not supported; Cast to a float dtype first", dtype))
	}
	return dtype
}
