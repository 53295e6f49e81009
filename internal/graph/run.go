package graph

import (
	"time"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// A frame is the state of one run. Values between steps live in its scratch scope, and give their buffers back as planned.
type frame struct {
	values  []*storage.Header // by place
	ports   []*storage.Header
	scratch storage.Scratch
	scope   *storage.Scope // the caller's, in which the results are made
	origins []sourced
}

func (p *Program) newFrame() *frame {
	if f, ok := p.frames.Get().(*frame); ok {
		return f
	}
	f := &frame{values: make([]*storage.Header, len(p.places))}
	for id, at := range p.places {
		f.values[at] = p.graph.values[id].constant
	}
	return f
}

// An Observer is told what each step of a run has cost: the names of its ops, its time, and the bytes of its results.
type Observer func(ops []string, elapsed time.Duration, bytes int)

// Run computes the outputs from inputs that are on no recorder, and have the graph's dtypes and shapes. observe may be nil.
func (p *Program) Run(inputs []*tensor.Tensor, observe Observer) []*tensor.Tensor {
	f := p.newFrame()
	for i, x := range inputs {
		h := engine.Header(x).Live()
		f.values[i], f.scope = h, f.scope.Inherit(h.Scope)
		f.meet(source(i), h.Origin)
	}
	f.scratch = storage.NewScratch(f.scope)
	for i := range p.steps {
		s := &p.steps[i]
		if observe == nil {
			p.step(f, s)
		} else {
			p.observe(f, s, observe)
		}
		for _, at := range s.dead {
			f.scratch.Drop(f.values[at])
			f.values[at] = nil
		}
	}
	outputs := make([]*tensor.Tensor, len(p.graph.Outputs))
	for i, id := range p.graph.Outputs {
		h := f.scratch.Export(f.values[p.places[id]]).Alias()
		h.SetOrigin(f.originOf(p.flows.outputs[i]))
		if f.scope != nil {
			h = f.scope.Enter(h)
		}
		outputs[i] = engine.Tensor(h)
	}
	p.release(f) // a frame that a panic has left behind goes to the garbage collector instead
	return outputs
}

func (p *Program) release(f *frame) {
	for _, id := range p.graph.Outputs {
		f.values[p.places[id]] = p.graph.values[id].constant
	}
	clear(f.values[:len(p.graph.Inputs)])
	clear(f.origins)
	f.scratch.End()
	f.scratch, f.scope, f.origins = storage.Scratch{}, nil, f.origins[:0]
	p.frames.Put(f)
}

func (p *Program) step(f *frame, s *step) {
	if s.fusion != nil {
		f.fused(s)
		return
	}
	n := s.nodes[0]
	c := engine.Call{Op: n.op, Attrs: n.attrs, Scope: f.scratch.Scope()}
	for _, at := range s.in {
		h := f.values[at]
		if n.op.Custom { // a user's code may keep what it is given; an alias has no origin to pass on
			h, c.Scope = f.scratch.Export(h).Alias(), f.scope
		}
		c.In.Append(engine.Tensor(h))
	}
	results := n.op.Kernel(c)
	if p.graph.checkResults(n, results); n.op.Custom {
		f.meet(p.flows.custom[n.out], results.Origin())
	}
	for i, at := range s.out {
		f.values[at] = engine.Header(results.At(i))
		f.scratch.Hold(f.values[at])
	}
	f.scratch.Collect()
}

func (f *frame) fused(s *step) {
	f.ports = f.ports[:0]
	for _, at := range s.in {
		f.ports = append(f.ports, f.values[at])
	}
	for i, v := range s.fusion.results {
		var scope *storage.Scope
		if v.shape.Size > 1 {
			scope = f.scratch.Scope()
		}
		h := storage.New(v.kind, v.shape, scope)
		f.scratch.Hold(h)
		f.values[s.out[i]], f.ports = h, append(f.ports, h)
	}
	s.fusion.run(f.ports)
	clear(f.ports)
}

func (p *Program) observe(f *frame, s *step, observe Observer) {
	start := time.Now()
	p.step(f, s)
	elapsed, bytes, names := time.Since(start), 0, make([]string, len(s.nodes))
	for _, at := range s.out {
		bytes += len(f.values[at].Bytes())
	}
	for i, n := range s.nodes {
		names[i] = n.op.Name
	}
	observe(names, elapsed, bytes)
}
