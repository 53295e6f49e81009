package tape

import (
	"testing"

	"github.com/gradtape/gradtape/internal/errtest"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

func TestAFullTapeRefusesAnOpAndStillAnswers(t *testing.T) {
	defer func(limit int) { maxTensors = limit }(maxTensors)
	maxTensors = 2
	tp := New()
	x := tp.Watch(tensor.Scalar(3.0))
	y := ops.Square(x)
	errtest.Panics(t, func() { ops.Neg(y) }, "more than 2 tensors")
	if grads, err := tp.Gradient(y, x); err != nil || grads[0].Item() != 6 {
		t.Errorf("got %v, %v; want 6", grads, err)
	}
}
