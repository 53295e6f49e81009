package tape

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"
	"strings"

	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// DetectAnomalies has the tape report the first NaN or infinity, with the op, its shapes, and the file and line of the
// call that recorded it. In the forward pass the op panics with a [*tensor.Error]; in the backward pass the query returns
// one. An infinity that an op was given, such as an attention mask's, may pass through it.
//
// It slows the tape that has it, and no other.
func DetectAnomalies() Option { return func(s *settings) { s.anomalies = true } }

// An anomalyRecorder is a tape that looks at every result, and wraps every rule in one that does the same.
type anomalyRecorder Tape

func (r *anomalyRecorder) Record(c engine.Call) engine.Tensors {
	out := engine.Run(r.level.Beneath(&c))
	site, inputs := newCallSite(&c), c.In.Slice()
	for i, y := range out.Slice() {
		found, at := firstAnomaly(y)
		if found == finite {
			continue
		}
		given := slices.IndexFunc(inputs, func(x *tensor.Tensor) bool { a, _ := firstAnomaly(x); return a == found })
		switch {
		case given < 0:
			panic(c.Errorf("%v at element %d of output %d; %v", found, at, i, site))
		case found == notANumber:
			panic(c.Errorf("NaN in input %d; %v", given, site))
		}
	}
	if c.Op.NoDerivative {
		return out
	}
	return (*Tape)(r).record(&c, out, site.checked(r.rules.Find(c.Op)))
}

// checked returns a rule that looks at the gradients that go into rule and come out of it.
func (site callSite) checked(rule *engine.Rule) *engine.Rule {
	if rule == nil {
		return nil
	}
	return &engine.Rule{Reads: rule.Reads, Gradient: func(f *engine.Frame) []*tensor.Tensor {
		for i, g := range f.Upstream {
			if found, at := firstAnomaly(g); found != finite {
				panic(engine.Errorf(f.Op.Name, "%v at element %d of the gradient of output %d; %v", found, at, i, site))
			}
		}
		grads := rule.Gradient(f)
		checkGradients(f, grads)
		for i, g := range grads {
			if found, at := firstAnomaly(g); f.Needs[i] && found != finite {
				panic(engine.Errorf(f.Op.Name, "%v at element %d of the gradient of input %d; %v", found, at, i, site))
			}
		}
		return grads
	}}
}

// CheckNumerics returns x, and panics with the message if it has a NaN or an infinity. If its gradient has one, the query
// fails with the message. It needs no tape.
func CheckNumerics(x *tensor.Tensor, message string) *tensor.Tensor {
	engine.Check("CheckNumerics", x)
	op := finiteOp("the tensor", message)
	op.Rule = hookRule(func(g *tensor.Tensor) *tensor.Tensor {
		check := finiteOp("the gradient", message)
		check.Rule = hookRule(nil)
		return engine.Apply(check, nil, g)
	})
	return engine.Apply(op, nil, x)
}

// finiteOp looks at the values in its kernel, so that a trace looks at every call's.
func finiteOp(what, message string) *engine.Op {
	return &engine.Op{Name: "CheckNumerics", Custom: true, Checks: true, Kernel: func(c engine.Call) engine.Tensors {
		x := c.In.At(0)
		if found, at := firstAnomaly(x); found != finite {
			panic(c.Errorf("%s: %v at element %d of %s, which is %v %v", message, found, at, what, x.DType(), x.Shape()))
		}
		return engine.Same(c)
	}}
}

type anomaly int

const (
	finite anomaly = iota
	infinity
	notANumber
)

func (a anomaly) String() string { return [...]string{"nothing", "infinity", "NaN"}[a] }

// firstAnomaly finds x's first NaN, or failing that its first infinity. x may be nil.
func firstAnomaly(x *tensor.Tensor) (found anomaly, at int) {
	if engine.Header(x).Check() != nil || !trainable(x) {
		return finite, 0
	}
	for i, z := range peek(x) {
		if math.IsNaN(real(z)) || math.IsNaN(imag(z)) {
			return notANumber, i
		}
		if found == finite && cmplx.IsInf(z) {
			found, at = infinity, i
		}
	}
	return found, at
}

// peek returns x's elements without a word to its recorders.
func peek(x *tensor.Tensor) []complex128 {
	return tensor.Values[complex128](unwatched(x))
}

// A callSite is where and on what an op was called.
type callSite struct {
	inputs []engine.Arg // without their values
	stack  engine.Stack
}

func newCallSite(c *engine.Call) callSite {
	site := callSite{stack: engine.Callers()}
	for i := range c.In.Len() {
		h := engine.Header(c.In.At(i))
		site.inputs = append(site.inputs, engine.Arg{Shape: h.Shape, Kind: h.Kind})
	}
	return site
}

func (site callSite) String() string {
	inputs := make([]string, len(site.inputs))
	for i, x := range site.inputs {
		inputs[i] = fmt.Sprintf("%v %v", tensor.DType(x.Kind), x.Shape)
	}
	return fmt.Sprintf("called on %s at %v", strings.Join(inputs, ", "), site.stack.User())
}
