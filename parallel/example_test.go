package parallel_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/parallel"
	"github.com/gradtape/gradtape/tensor"
)

func ExampleSubmit() {
	e := parallel.NewExecutor(context.Background(), parallel.ExecutorOptions{})
	total := parallel.Submit(e, func(context.Context) (*tensor.Tensor, error) { return ops.Sum(tensor.Vector(1, 2, 3)), nil })
	// This goroutine is free meanwhile.
	sum, err := total.Wait()
	fmt.Println(sum.Item(), err)
	// Output: 6 <nil>
}

// Each replica centres its shard on the mean of all.
func ExampleMap() {
	centre := func(_ context.Context, g *parallel.Group, in ...*tensor.Tensor) ([]*tensor.Tensor, error) {
		x := in[0]
		mean := ops.Div(g.AllReduce(ops.Sum(x)), g.AllReduce(tensor.Scalar(float64(x.Size()))))
		return []*tensor.Tensor{ops.Sub(x, mean)}, nil
	}
	out, err := parallel.Map(context.Background(), centre, parallel.Shard(tensor.Vector(1.0, 2, 3, 4, 5), 2))
	if err != nil {
		log.Fatal(err)
	}
	for _, x := range out[0].Unpack() {
		fmt.Println(tensor.Values[float64](x))
	}
	// Output:
	// [-2 -1 0]
	// [1 2]
}
