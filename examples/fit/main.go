// Fit finds the parameters of a damped oscillation from noisy measurements, by gonum's L-BFGS, and their standard errors
// from the Hessian. The measurements are simulated, so that the truth is known.
//
//	go run ./examples/fit
package main

import (
	"errors"
	"fmt"
	"log"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize"

	"github.com/gradtape/gradtape/interop/gonum"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var (
	names = []string{"amplitude", "decay", "frequency", "phase"}
	truth = []float64{2, 0.4, 3, 0.7}
	guess = []float64{1, 0.2, 2.8, 0}
)

// curve is amplitude · exp(-decay · t) · cos(frequency · t + phase).
func curve(parameters, t *tensor.Tensor) *tensor.Tensor {
	p := ops.Unstack(parameters, 0)
	envelope := ops.Mul(p[0], ops.Exp(ops.Neg(ops.Mul(p[1], t))))
	return ops.Mul(envelope, ops.Cos(ops.Add(ops.Mul(p[2], t), p[3])))
}

func measure(g *tensor.Generator) (t, y *tensor.Tensor) {
	const points, noise = 200, 0.1
	t = tensor.Linspace(tensor.Float64, 0, 8, points)
	return t, ops.Add(curve(tensor.Vector(truth...), t), g.Normal(tensor.Float64, 0, noise, points))
}

// fit returns the least-squares estimates of the parameters, and their standard errors.
func fit(t, y *tensor.Tensor) (estimates, errs []float64, err error) {
	loss := func(parameters *tensor.Tensor) *tensor.Tensor {
		return ops.Mean(ops.Square(ops.Sub(curve(parameters, t), y)))
	}
	problem := gonum.TracedProblem(loss) // the optimiser calls it many times, so it is worth tracing
	result, err := optimize.Minimize(problem, guess, &optimize.Settings{GradientThreshold: 1e-7}, &optimize.LBFGS{})
	if err != nil {
		return nil, nil, err
	}

	// For a mean of n squares with Hessian H, the covariance of p estimates is 2·loss/(n - p) · H⁻¹.
	var factor mat.Cholesky
	hessian := mat.NewSymDense(len(result.X), nil)
	if problem.Hess(hessian, result.X); !factor.Factorize(hessian) {
		return nil, nil, errors.New("the Hessian is not positive definite, so the data do not determine every parameter")
	}
	var inverse mat.SymDense
	if err := factor.InverseTo(&inverse); err != nil {
		return nil, nil, err
	}
	for i := range result.X {
		errs = append(errs, math.Sqrt(2*result.F/float64(y.Size()-len(result.X))*inverse.At(i, i)))
	}
	return result.X, errs, nil
}

func main() {
	estimates, errs, err := fit(measure(tensor.NewGenerator(1)))
	if err != nil {
		log.Fatal(err)
	}
	for i, name := range names {
		fmt.Printf("%-10s %.3f ± %.3f   (truth: %.3f)\n", name, estimates[i], errs[i], truth[i])
	}
}
