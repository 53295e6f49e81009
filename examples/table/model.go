package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gradtape/gradtape/interop/safetensors"
	"github.com/gradtape/gradtape/nn"
	"github.com/gradtape/gradtape/nn/data"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// A schema says how a table becomes tensors. It is saved as the metadata of the model's file.
type schema struct {
	Target   data.Column   `json:"target"`
	Features []data.Column `json:"features"`
	Others   []string      `json:"others"` // columns that are only copied beside the predictions, such as an id
}

const schemaKey = "table"

func (s schema) classifies() bool { return len(s.Target.Classes) > 0 }

// A model is all that a later run needs. Its standardizers are float64, so that a small spread about a large mean, as
// of timestamps, is not rounded away.
type model struct {
	schema
	Input  *data.Standardizer
	Layers nn.Sequential
	Output *data.Standardizer // of a regression's target
}

func newModel(s schema, g *tensor.Generator) *model {
	const hidden = 64
	width := 0
	for _, c := range s.Features {
		width += c.Width()
	}
	return &model{
		schema: s,
		Input:  data.NewStandardizer(tensor.Float64, width),
		Layers: nn.Sequential{
			nn.NewLinear(g, width, hidden), nn.Func(ops.Relu),
			nn.NewLinear(g, hidden, hidden), nn.Func(ops.Relu),
			nn.NewLinear(g, hidden, s.Target.Width()),
		},
		Output: data.NewStandardizer(tensor.Float64, 1),
	}
}

// Forward maps features [rows, width] to logits [rows, classes], or to a standardised quantity [rows, 1].
func (m *model) Forward(p *nn.Pass, x *tensor.Tensor) *tensor.Tensor {
	return m.Layers.Forward(p, ops.Cast(m.Input.Forward(p, x), tensor.Float32))
}

func (m *model) objective(p *nn.Pass, batch ...*tensor.Tensor) *tensor.Tensor {
	output, target := m.Forward(p, batch[0]), batch[1]
	if m.classifies() {
		p.Report("accuracy", nn.Accuracy(output, target))
		return nn.CrossEntropy(output, target)
	}
	return nn.MeanSquaredError(output, ops.Cast(m.Output.Forward(p, target), tensor.Float32))
}

func (m *model) save(path string) error {
	text, err := json.Marshal(m.schema)
	if err != nil {
		return err
	}
	return safetensors.Save(path, nn.VariablesOf(m).Values(), map[string]string{schemaKey: string(text)})
}

func loadModel(path string) (*model, error) {
	values, metadata, err := safetensors.Load(os.DirFS(filepath.Dir(path)), filepath.Base(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no model at %s; train one with -target COLUMN, or name it with -model", path)
	} else if err != nil {
		return nil, err
	}
	var s schema
	if json.Unmarshal([]byte(metadata[schemaKey]), &s) != nil || len(s.Features) == 0 {
		return nil, fmt.Errorf("%s is not a model that this program saved", path)
	}
	m := newModel(s, tensor.NewGenerator(0))
	return m, nn.VariablesOf(m).Assign(values)
}
