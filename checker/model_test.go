package checker_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// A classifier is a float32 network with Relu between its layers, and a batch for it.
type classifier struct {
	weights, biases []*tensor.Variable
	batch           []T
	firstWeight     unary
}

func newClassifier(sizes ...int) *classifier {
	gen := tensor.NewGenerator(1)
	m := &classifier{firstWeight: ops.Identity, batch: []T{gen.Normal(tensor.Float32, 0, 1, 4, sizes[0]), tensor.Vector(1, 0, 2, 1)}}
	for i, out := range sizes[1:] {
		m.weights = append(m.weights, tensor.NewVariable(gen.Normal(tensor.Float32, 0, 0.04, out, sizes[i])))
		m.biases = append(m.biases, tensor.NewVariable(gen.Normal(tensor.Float32, 0, 0.04, out)))
	}
	return m
}

func (m *classifier) loss(r tensor.Reader, batch ...T) T {
	x := ops.Linear(batch[0], m.firstWeight(r.Read(m.weights[0])), r.Read(m.biases[0]))
	for i := 1; i < len(m.weights); i++ {
		x = ops.Linear(ops.Relu(x), r.Read(m.weights[i]), r.Read(m.biases[i]))
	}
	return ops.Mean(ops.SparseSoftmaxCrossEntropy(x, batch[1]))
}

// drop loses one element of the first weight's gradient.
func (m *classifier) drop(row, column int) {
	shape := m.weights[0].Shape()
	mask := slices.Repeat([]bool{true}, shape[0]*shape[1])
	mask[row*shape[1]+column] = false
	keep := tensor.New(mask, shape...)
	m.firstWeight = spoilt(func(g T) T { return ops.Where(keep, g, 0) })
}

func (m *classifier) check(t testing.TB, want checker.Verdict, index ...int) *checker.Report {
	t.Helper()
	r, err := checker.CheckModel(m.loss, m.batch)
	if err != nil || r.Verdict != want || r.Precision != tensor.Float64 {
		t.Fatalf("got %v, %v; want %v in float64", r, err, want)
	}
	if want == checker.Fail && (len(r.Elements) != 1 || r.Variables[r.Elements[0].Input] != m.weights[0] ||
		!slices.Equal(r.Elements[0].Index, index) || r.Culprits[0].Op != "Spoilt") {
		t.Fatalf("got %v\nwant Spoilt, at %v of the first weight alone", r, index)
	}
	return r
}

func TestCheckModel(t *testing.T) {
	m := newClassifier(60, 40, 3)
	before := m.weights[0].Value()
	m.check(t, checker.Pass)
	m.drop(7, 13)
	m.check(t, checker.Fail, 7, 13)
	checker.AssertClose(t, m.weights[0].Value(), before, 0)
}

func TestModelWithCapturedData(t *testing.T) {
	m := newClassifier(6, 4, 3)
	for want, first := range map[checker.Verdict]unary{checker.Pass: ops.Identity, checker.Fail: spoilt(ops.Neg)} {
		// In float32, no step is clear of both rounding and Relu's corner for some of these small weights.
		m.firstWeight = first
		r, err := checker.CheckModel(func(r tensor.Reader, _ ...T) T { return m.loss(r, m.batch...) }, nil, checker.Tolerate(checker.Faint))
		if err != nil || r.Verdict != want || r.Precision != tensor.Float32 {
			t.Errorf("got %v, %v; want %v in float32", r, err, want)
		}
	}
}

func TestModelMisuse(t *testing.T) {
	v := tensor.NewVariable(tensor.Vector(1.0, 2))
	for want, f := range map[string]func(tensor.Reader, ...T) T{
		"also used as a constant": func(r tensor.Reader, _ ...T) T { return ops.Mul(r.Read(v), v.Value()) },
		"did not read at first":   func(r tensor.Reader, _ ...T) T { return r.Read(tensor.NewVariable(v.Value())) },
		"the function is nil":     nil,
	} {
		if _, err := checker.CheckModel(f, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}

func BenchmarkMillionParameters(b *testing.B) {
	m := newClassifier(784, 768, 512, 10) // 1,001,738 parameters
	run := func(want checker.Verdict, index ...int) func(*testing.B) {
		return func(b *testing.B) {
			var r *checker.Report
			for b.Loop() {
				r = m.check(b, want, index...)
			}
			b.ReportMetric(float64(r.Evaluations), "evaluations")
		}
	}
	b.Run("right", run(checker.Pass))
	m.drop(123, 456)
	b.Run("one dropped", run(checker.Fail, 123, 456))
}
