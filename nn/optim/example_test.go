package optim_test

import (
	"fmt"
	"log"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// An optimizer needs no model and no trainer.
func ExampleOptimizer_Minimize() {
	x := tensor.NewVariable(tensor.Scalar(0.0))
	opt := optim.New(nn.Variables{{Name: "x", Variable: x}}, optim.SGD{Rate: 0.1, Momentum: 0.5})
	for range 50 {
		tp := tape.New()
		if err := opt.Minimize(tp, ops.Square(ops.Sub(tp.Read(x), 3))); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Printf("%.4f\n", x.Value().Item())
	// Output: 3.0000
}

func ExampleWarmUp() {
	schedule := optim.WarmUp(2, optim.Cosine(4, 0))
	for step := range 7 {
		fmt.Printf("%.2f ", schedule(step))
	}
	// Output: 0.50 1.00 1.00 0.85 0.50 0.15 0.00
}
