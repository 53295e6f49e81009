// Package elementwise builds ops that work element by element, with NumPy's broadcasting.
package elementwise

import (
	"strings"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/internal/storage"
	"github.com/gradtape/gradtape/tensor"
)

// grain is the fewest elements that are worth a thread.
const grain = 1 << 14

// New returns an op of up to three inputs. It takes the dtypes that it has loops for, and the 16-bit floats by widening.
func New(name string, sets ...Set) *engine.Op {
	table := Table(sets...)
	return WithAttrs(name, func(attr.List) *engine.Loops { return table })
}

// WithAttrs is New for an op whose loops depend on its attributes.
func WithAttrs(name string, loops func(attr.List) *engine.Loops) *engine.Op {
	return &engine.Op{Name: name, Loops: loops, Widen: true, Kernel: compute}
}

func compute(c engine.Call) engine.Tensors {
	if c.In.Len() <= 2 { // the common case, of operands with one shape or a scalar, is kept cheap for scalar programs
		a, b := engine.Header(c.In.At(0)), engine.Header(c.In.At(c.In.Len()-1))
		loop, shape := &c.Op.Loops(c.Attrs)[b.Kind], a.Shape
		if shape == storage.ScalarShape {
			shape = b.Shape
		}
		if loop.In[0] == a.Kind && (b.Shape == shape || b.Shape == storage.ScalarShape) && 0 < shape.Size && shape.Size < 2*grain {
			out := a.NewLike(loop.Out, shape, c.Scope)
			loop.Run(out.Span(), a.Span(), b.Span(), storage.Span{})
			return engine.One(engine.Tensor(out))
		}
	}
	return general(&c)
}

func general(c *engine.Call) engine.Tensors {
	var in [3]*storage.Header
	n := c.In.Len()
	loop := &c.Op.Loops(c.Attrs)[engine.Header(c.In.At(n-1)).Kind]
	for i := range n {
		if in[i] = engine.Header(c.In.At(i)); in[i].Kind != loop.In[i] {
			panic(dtypeError(c))
		}
	}
	out := storage.New(loop.Out, resultShape(c), c.Scope)
	if out.Shape.Size > 0 {
		Broadcast(loop, out, in[:n]...)
	}
	return engine.One(engine.Tensor(out))
}

func dtypeError(c *engine.Call) *tensor.Error {
	n, loops := c.In.Len(), c.Op.Loops(c.Attrs)
	last := c.In.At(n - 1)
	if n > 1 {
		c.SameDType(c.In.At(n-2), last)
	}
	if loop := loops[last.DType()]; loop.Run != nil {
		return c.Errorf("input 0 is %v; want %v", c.In.At(0).DType(), tensor.DType(loop.In[0]))
	}
	var names []string
	for dtype := tensor.Bool; dtype <= tensor.Complex128; dtype++ {
		if loops[dtype].Run != nil || dtype.IsFloat() && loops[tensor.Float32].Run != nil {
			names = append(names, dtype.String())
		}
	}
	return c.Errorf("dtype %v is not supported; Cast to one of %s", last.DType(), strings.Join(names, ", "))
}

func resultShape(c *engine.Call) *storage.Shape {
	var room [8]int
	dims := room[:0]
	for i := range c.In.Len() {
		var ok bool
		if dims, ok = Join(dims, engine.Dims(c.In.At(i))); !ok {
			shapes := make([]string, c.In.Len())
			for j := range shapes {
				shapes[j] = engine.Header(c.In.At(j)).Shape.String()
			}
			panic(c.Errorf("shapes do not broadcast: %s", strings.Join(shapes, " and ")))
		}
	}
	return c.Shape(dims...)
}
