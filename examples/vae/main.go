// Vae trains a variational autoencoder on handwritten digits, and draws some new ones. It shows random numbers inside an
// objective, with a gradient that passes through the sample, and a loss whose parts are reported.
//
//	go run ./examples/vae
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/gradtape/gradtape/examples/internal/digits"
	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/nn/optim"
	"github.com/gradtape/gradtape/nn/train"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

const hidden, latent = 64, 4

// VAE encodes an image as a normal distribution over codes, and decodes a code as a logit for each pixel.
type VAE struct{ Encoder, Decoder nn.Sequential }

func newVAE(g *tensor.Generator) VAE {
	return VAE{
		Encoder: nn.Sequential{nn.NewLinear(g, digits.Pixels, hidden), nn.Func(ops.Relu), nn.NewLinear(g, hidden, 2*latent)},
		Decoder: nn.Sequential{nn.NewLinear(g, latent, hidden), nn.Func(ops.Relu), nn.NewLinear(g, hidden, digits.Pixels)},
	}
}

// objective is the negated evidence lower bound, in nats an image.
func (m VAE) objective(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
	images := batch[0]
	halves := ops.Split(m.Encoder.Forward(p, images), -1, latent, latent)
	mean, logVariance := halves[0], halves[1]

	// A code is a function of noise that depends on no weight, so the gradient reaches the encoder through it.
	noise := ops.RandomNormal(p.Key(), mean.DType(), mean.Shape()...)
	codes := ops.Add(mean, ops.Mul(noise, ops.Exp(ops.Div(logVariance, 2))))

	perImage := func(x *tensor.Tensor) *tensor.Tensor { return ops.Mean(ops.Sum(x, -1)) }
	reconstruction := perImage(ops.SigmoidCrossEntropy(m.Decoder.Forward(p, codes), images))
	divergence := perImage(ops.Div(ops.Add(ops.Square(mean), ops.Sub(ops.Expm1(logVariance), logVariance)), 2))
	p.Report("reconstruction", reconstruction)
	p.Report("divergence", divergence) // of the codes from the standard normal distribution
	return ops.Add(reconstruction, divergence)
}

// load returns the training and the test images, in black and white.
func load() (sets [2]*data.Set, err error) {
	if sets[0], sets[1], err = digits.Load(); err != nil {
		return sets, err
	}
	for i, set := range sets {
		if sets[i], err = data.NewSet(ops.Round(set.Tensors()[0])); err != nil {
			return sets, err
		}
	}
	return sets, nil
}

func (m VAE) fit(g *tensor.Generator, epochs int, progress io.Writer) (train.History, error) {
	sets, err := load()
	if err != nil {
		return nil, err
	}
	trainer := train.New(m, optim.New(nn.VariablesOf(m), optim.Adam{Rate: 0.005}), g)
	options := train.FitOptions{Epochs: epochs, BatchSize: 32, Validation: sets[1], Progress: progress}
	return trainer.Fit(context.Background(), m.objective, sets[0], options)
}

// draw decodes some random codes, and returns the images side by side.
func (m VAE) draw(g *tensor.Generator, count int) string {
	const side = 8
	shades := []rune(" ░▒▓█")
	logits := m.Decoder.Forward(nn.NewPass(nn.PassOptions{}), g.Normal(tensor.Float32, 0, 1, count, latent))
	ink := ops.Round(ops.Mul(ops.Sigmoid(logits), len(shades)-1))
	var picture strings.Builder
	for _, line := range ops.Unstack(ops.Reshape(ink, count, side, side), 1) {
		for _, shade := range tensor.Values[int](line) {
			picture.WriteRune(shades[shade])
		}
		picture.WriteByte('\n')
	}
	return picture.String()
}

func main() {
	g := tensor.NewGenerator(1)
	m := newVAE(g)
	if _, err := m.fit(g, 30, os.Stdout); err != nil {
		log.Fatal(err)
	}
	fmt.Print(m.draw(g, 10))
}
