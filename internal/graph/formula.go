package graph

import (
	"slices"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// A Formula is a function of float64 scalars that runs on Go numbers, and allocates nothing. It serves one goroutine at a
// time.
type Formula struct {
	fusion    fusion
	registers []scalar // one for each value of the graph, the inputs first
	outputs   []ID
}

// NewFormula records f, which takes n float64 scalars, and never looks at their values. It returns nil unless every op in f
// is element-wise on scalars.
func NewFormula(n int, f func(inputs []*tensor.Tensor) []*tensor.Tensor) *Formula {
	r := new(formulaRecorder)
	r.level = engine.NewLevel(r)
	defer r.level.Close()
	inputs := make([]*tensor.Tensor, n)
	for i := range inputs {
		x := tensor.Scalar(1.0)
		inputs[i] = r.level.Wrap("Formula", x, r.AddInput(engine.Header(x)))
	}
	for _, y := range f(inputs) {
		r.Outputs = append(r.Outputs, r.id(y))
	}
	g := r.Simplify()
	if slices.ContainsFunc(g.values, func(v value) bool { return v.shape != storage.ScalarShape }) {
		return nil
	}
	formula := &Formula{registers: make([]scalar, len(g.values)), outputs: g.Outputs}
	for id, v := range g.values {
		if v.constant != nil {
			copy(formula.registers[id].bytes(), v.constant.Bytes())
		}
	}
	for i := range g.nodes {
		n := &g.nodes[i]
		if n.op.Loops == nil {
			return nil
		}
		formula.fusion.emit(g, n, n.out, func(id ID) int32 { return id })
	}
	return formula
}

// Set sets the i-th input.
func (f *Formula) Set(i int, x float64) { f.registers[i].float = x }

// Run computes the outputs.
func (f *Formula) Run() { f.fusion.execute(f.registers) }

// Output returns the i-th output, which must be a float64.
func (f *Formula) Output(i int) float64 { return f.registers[f.outputs[i]].float }

type formulaRecorder struct {
	Graph
	level *engine.Level
}

func (r *formulaRecorder) id(x *tensor.Tensor) ID {
	if r.level.Owns(x) {
		return engine.Header(x).ID
	}
	return r.AddConstant(engine.Header(x))
}

func (r *formulaRecorder) Record(c engine.Call) (handles engine.Tensors) {
	var in []ID
	for _, x := range c.In.Slice() {
		in = append(in, r.id(x))
	}
	out := r.level.RunBeneath(&c)
	first := r.AddOp(c.Op, c.Attrs, in, out)
	for i, y := range out.Slice() {
		handles.Append(r.level.Wrap(c.Op.Name, y, first+ID(i)))
	}
	return handles
}
