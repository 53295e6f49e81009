package nn_test

import (
	"testing"

	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

func TestCheckpointTrainsAlike(t *testing.T) {
	trained := func(checkpoint bool) nn.Variables {
		g := tensor.NewGenerator(1)
		net := nn.Sequential{nn.NewLinear(g, 5, 5), nn.NewBatchNorm(5), nn.Func(ops.Tanh), nn.Dropout{Rate: 0.3}}
		block := func(p *nn.Pass, in ...*tensor.Tensor) []*tensor.Tensor {
			y := net.Forward(p, in[0])
			p.Report("mean", ops.Mean(y))
			p.SetDenominator(ops.Sum(ops.OnesLike(y)))
			return []*tensor.Tensor{y}
		}
		objective := func(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
			h := batch
			for range 2 { // the second use starts from the first's statistics
				if checkpoint {
					h = p.Checkpoint(block, h...)
				} else {
					h = block(p, h...)
				}
			}
			return nn.MeanSquaredError(h[0], batch[0])
		}
		trainer := train.New(net, optim.New(nn.VariablesOf(net), optim.SGD{Rate: 0.1}), g)
		for range 3 {
			if _, err := trainer.Step(objective, g.Normal(tensor.Float32, 0, 1, 8, 5)); err != nil {
				t.Fatal(err)
			}
		}
		return nn.VariablesOf(net)
	}
	want := trained(false)
	for i, got := range trained(true) {
		checker.AssertClose(t, got.Variable.Value(), want[i].Variable.Value(), 1e-5)
	}
}
