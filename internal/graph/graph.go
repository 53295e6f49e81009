// Package graph holds a traced function's ops, optimises them, and runs them. It knows nothing of any op but what the
// op's own definition says.
package graph

import (
	"bytes"
	"fmt"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// An ID numbers a value of a graph.
type ID = int32

// A Graph is ops in an order in which they can run. An op on constants alone is never in one: no tracer sees it, so it is
// folded by running.
type Graph struct {
	Inputs, Outputs []ID

	values    []value
	nodes     []node
	constants map[constantKey]ID // while the graph is being built
}

type value struct {
	shape    *storage.Shape
	constant *storage.Header
	kind     storage.Kind
}

type node struct {
	op      *engine.Op
	attrs   attr.List
	in      []ID
	out     ID // the first; the others follow it
	outputs int32
}

// A constantKey tells a small constant by its contents, so that each number in the program is one value, and a large one by
// its address.
type constantKey struct {
	kind    storage.Kind
	shape   *storage.Shape
	bits    [16]byte
	address *storage.Header
}

func (g *Graph) add(h *storage.Header) ID {
	g.values = append(g.values, value{shape: h.Shape, kind: h.Kind})
	return ID(len(g.values) - 1)
}

// AddInput adds an input with h's dtype and shape.
func (g *Graph) AddInput(h *storage.Header) ID {
	g.Inputs = append(g.Inputs, g.add(h))
	return g.Inputs[len(g.Inputs)-1]
}

// AddConstant returns the value that is always h.
func (g *Graph) AddConstant(h *storage.Header) ID {
	key := constantKey{kind: h.Kind, shape: h.Shape}
	if copy(key.bits[:], h.Bytes()) < len(h.Bytes()) {
		key.address = h
	}
	id, known := g.constants[key]
	if !known {
		if g.constants == nil {
			g.constants = map[constantKey]ID{}
		}
		id = g.add(h)
		g.constants[key], g.values[id].constant = id, h.Detach()
	}
	return id
}

// AddOp adds an op that has given these results, and returns the first one's number.
func (g *Graph) AddOp(op *engine.Op, attrs attr.List, in []ID, results engine.Tensors) ID {
	n := node{op, attrs, in, ID(len(g.values)), int32(results.Len())}
	for i := range results.Len() {
		g.add(engine.Header(results.At(i)))
	}
	g.nodes = append(g.nodes, n)
	return n.out
}

// Replay runs the ops one at a time, so that any recorders of the inputs see them.
func (g *Graph) Replay(inputs []*tensor.Tensor) []*tensor.Tensor {
	values := make([]*tensor.Tensor, len(g.values))
	for id, v := range g.values {
		values[id] = engine.Tensor(v.constant)
	}
	for i, id := range g.Inputs {
		values[id] = inputs[i]
	}
	for i := range g.nodes {
		n := &g.nodes[i]
		c := engine.Call{Op: n.op, Attrs: n.attrs}
		for _, id := range n.in {
			c.In.Append(values[id])
		}
		results := engine.Run(c)
		g.checkResults(n, results)
		for j := range n.outputs {
			values[n.out+j] = results.At(int(j))
		}
	}
	outputs := make([]*tensor.Tensor, len(g.Outputs))
	for i, id := range g.Outputs {
		outputs[i] = values[id]
	}
	return outputs
}

// checkResults panics if a user's op has given other shapes than when it was traced. The ops after it rely on them.
func (g *Graph) checkResults(n *node, results engine.Tensors) {
	if !n.op.Custom {
		return
	}
	if results.Len() != int(n.outputs) {
		panic(engine.Errorf(n.op.Name, "gave %d results, but %d when it was traced", results.Len(), n.outputs))
	}
	for i, want := range g.values[n.out : n.out+n.outputs] {
		if h := engine.Header(results.At(i)); h.Kind != want.kind || !h.Shape.Equal(want.shape) {
			panic(engine.Errorf(n.op.Name, "result %d is %v %v, but was %v when it was traced; in a trace, dtypes and shapes "+
				"cannot depend on values, so pad the result to one shape", i, tensor.DType(h.Kind), h.Shape, want))
		}
	}
}

func (v value) String() string { return fmt.Sprintf("%v %v", tensor.DType(v.kind), v.shape) }

// uniform reports whether v is a constant whose elements are all the same.
func (v value) uniform() bool {
	if v.constant == nil || v.shape.Size == 0 {
		return false
	}
	data, width := v.constant.Bytes(), v.kind.Width()
	return bytes.Equal(data[width:], data[:len(data)-width])
}
