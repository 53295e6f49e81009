package nn_test

import (
	"fmt"

	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

type Net struct {
	Hidden *nn.Linear
	Norm   *nn.BatchNorm
	Head   *nn.Linear
}

func (m *Net) Forward(p *nn.Pass, x *tensor.Tensor) *tensor.Tensor {
	return m.Head.Forward(p, ops.Relu(m.Norm.Forward(p, m.Hidden.Forward(p, x))))
}

func Example() {
	g := tensor.NewGenerator(1)
	net := &Net{nn.NewLinear(g, 4, 8, nn.NoBias()), nn.NewBatchNorm(8), nn.NewLinear(g, 8, 3)}
	fmt.Println(nn.VariablesOf(net))

	logits := net.Forward(nn.NewPass(nn.PassOptions{}), tensor.Ones(tensor.Float32, 5, 4))
	fmt.Println(logits.Shape())
	// Output:
	// hidden.weight             float32  [8 4]  32
	// norm.weight               float32  [8]    8
	// norm.bias                 float32  [8]    8
	// norm.running_mean         float32  [8]    8 (state)
	// norm.running_var          float32  [8]    8 (state)
	// norm.num_batches_tracked  int64    []     1 (state)
	// head.weight               float32  [3 8]  24
	// head.bias                 float32  [3]    3
	// 75 weights and 17 of state, in 372 bytes
	// [5 3]
}

// Tied weights are one variable in two places.
func ExampleVariablesOf() {
	g := tensor.NewGenerator(1)
	embed := nn.NewEmbedding(g, 100, 16)
	fmt.Println(nn.VariablesOf(struct{ Embed, Head nn.Layer }{embed, &nn.Linear{Weight: embed.Weight}}))
	// Output:
	// embed.weight  float32  [100 16]  1600 (tied to head.weight)
	// 1600 weights and 0 of state, in 6400 bytes
}

func ExampleConfusionMatrix() {
	logits := tensor.New([]float32{2, 1, 0, 3, 0, 1, 1, 4}, 4, 2)
	labels := tensor.Vector(0, 0, 1, 1)
	fmt.Println(nn.Accuracy(logits, labels).Item(), tensor.Values[int](nn.ConfusionMatrix(logits, labels)))
	// Output: 0.75 [1 1 0 2]
}
