package main

import (
	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// Model gives the odds of each next byte.
type Model struct {
	Embed *nn.Embedding
	LSTM  *nn.LSTM
	Head  *nn.Linear
}

// State is what a model remembers of the bytes so far. The zero value is the start of a text.
type State struct{ h, c *tensor.Tensor }

// NewModel returns a model whose state has a size.
func NewModel(g *tensor.Generator, hidden int) *Model {
	const values, width = 256, 32
	return &Model{nn.NewEmbedding(g, values, width), nn.NewLSTM(g, width, hidden, nn.RecurrentOptions{}), nn.NewLinear(g, hidden, values)}
}

// Forward maps bytes [batch, time] to the logits of those that follow, [batch, time, 256].
func (m *Model) Forward(p *nn.Pass, text *tensor.Tensor, s State) (*tensor.Tensor, State) {
	outputs, h, c := m.LSTM.Run(p, m.Embed.Forward(p, text), s.h, s.c, nil)
	return m.Head.Forward(p, nn.Dropout{Rate: 0.1}.Forward(p, outputs)), State{h, c}
}

func row(text []byte) *tensor.Tensor { return tensor.New(text, 1, len(text)) }

// Score returns the mean loss of each byte after the first, read in order.
func (m *Model) Score(text []byte) float64 {
	var (
		p      = nn.NewPass(nn.PassOptions{})
		state  State
		logits *tensor.Tensor
		total  float64
	)
	for rest := text; len(rest) > 1; {
		n := min(len(rest)-1, 1024)
		logits, state = m.Forward(p, row(rest[:n]), state)
		total += float64(n) * nn.CrossEntropy(logits, row(rest[1:n+1])).Item()
		rest = rest[n:]
	}
	return total / float64(len(text)-1)
}

// Sample returns a prompt and so many bytes more, each drawn from the model's odds.
func (m *Model) Sample(g *tensor.Generator, prompt []byte, count int) []byte {
	const temperature = 0.7 // below 1, it favours the likely
	p, text := nn.NewPass(nn.PassOptions{}), prompt
	logits, state := m.Forward(p, row(prompt), State{})
	for range count {
		last := ops.Slice(logits, 1, -1, logits.Dim(1))
		next := ops.RandomCategorical(ops.Div(last, temperature), g.Key())
		text = append(text, byte(next.Item()))
		logits, state = m.Forward(p, row(text[len(text)-1:]), state)
	}
	return text
}
