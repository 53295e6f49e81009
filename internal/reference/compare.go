package reference

import (
	"fmt"
	"math"
	"slices"

	"github.com/gradtape/gradtape/tensor"
)

// Compare says how got differs from want, if it does: in dtype, in shape, or by more than tolerance times the greater of 1
// and want's largest finite magnitude. NaN and infinities must match exactly. A nil in want is not compared.
func Compare(got, want []*tensor.Tensor, tolerance float64) error {
	if len(got) != len(want) {
		return fmt.Errorf("got %d tensors, want %d", len(got), len(want))
	}
	for i := range want {
		if want[i] == nil {
			continue
		}
		if err := compare(got[i], want[i], tolerance); err != nil {
			return fmt.Errorf("tensor %d: %w", i, err)
		}
	}
	return nil
}

func compare(got, want *tensor.Tensor, tolerance float64) error {
	switch {
	case got == nil:
		return fmt.Errorf("got nil, want %v %v", want.DType(), want.Shape())
	case got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()):
		return fmt.Errorf("got %v %v, want %v %v", got.DType(), got.Shape(), want.DType(), want.Shape())
	case !want.DType().IsTrainable():
		if g, w := tensor.Values[int64](got), tensor.Values[int64](want); !slices.Equal(g, w) {
			return fmt.Errorf("got %v, want %v", g, w)
		}
		return nil
	}
	g, w, scale := parts(got), parts(want), 1.0
	for _, v := range w {
		if v-v == 0 {
			scale = max(scale, math.Abs(v))
		}
	}
	for i := range w {
		if g[i] != w[i] && !(math.IsNaN(g[i]) && math.IsNaN(w[i])) && !(math.Abs(g[i]-w[i]) <= tolerance*scale) {
			return fmt.Errorf("value %d of %v is %v, want %v within %.3g", i, want.Shape(), g[i], w[i], tolerance*scale)
		}
	}
	return nil
}

// parts returns a tensor's values, with real and imaginary parts in turn if it is complex.
func parts(t *tensor.Tensor) (values []float64) {
	if !t.DType().IsComplex() {
		return tensor.Values[float64](t)
	}
	for _, z := range tensor.Values[complex128](t) {
		values = append(values, real(z), imag(z))
	}
	return values
}
