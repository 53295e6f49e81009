package tape_test

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/internal/errtest"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

func ExampleHook() {
	reversed := func(x *tensor.Tensor) *tensor.Tensor { return ops.Square(tape.Hook(x, ops.Neg)) }
	fmt.Println(tape.Grad(reversed)(tensor.Scalar(3.0)).Item())
	// Output: -6
}

func TestHook(t *testing.T) {
	var seen []*tensor.Tensor
	f := func(x *tensor.Tensor) *tensor.Tensor {
		h := tape.Hook(ops.Add(ops.Neg(x), ops.Neg(x)), func(g *tensor.Tensor) *tensor.Tensor { seen = append(seen, g); return nil })
		return ops.Add(ops.Square(h), ops.Slice(h, 0, 0, 1))
	}
	want(t, tape.Grad(f)(tensor.Vector(1.0, 2)), 4, 16)
	want(t, forward(f)(tensor.Vector(1.0, 2)), 6, 14)
	if len(seen) != 1 {
		t.Fatalf("the hook ran %d times", len(seen))
	}
	want(t, seen[0], -2, -8)
}

// nextLine returns the file and number of the line after its caller's.
func nextLine() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d", file, line+1)
}

func TestAnomalies(t *testing.T) {
	tp := tape.New(tape.DetectAnomalies(), tape.Persistent())
	defer tp.Close()
	x := tp.Watch(tensor.Vector(1.0, 0))

	line := nextLine()
	errtest.Panics(t, func() { ops.Log(ops.Sub(x, 0.5)) }, "Log: NaN at element 1 of output 0", "float64 [2]", line)
	errtest.Panics(t, func() { ops.Div(1, x) }, "Div: infinity at element 1", "float64 [], float64 [2]")
	errtest.Panics(t, func() { ops.Add(x, math.NaN()) }, "Add: NaN in input 1")

	line = nextLine()
	root := ops.Sqrt(x)
	errtest.Want(t, failure(tp, ops.Sum(ops.Exp(root)), x), "Sqrt: infinity at element 1 of the gradient of input 0", "float64 [2]", line)

	huge := ops.Mul(tp.Watch(tensor.Scalar(1e-300)), 1)
	source := tp.Watch(tensor.Scalar(1e-300))
	overflow := func(x *tensor.Tensor) *tensor.Tensor { return ops.Add(ops.Mul(x, 1e308), ops.Mul(x, 1e308)) }
	errtest.Want(t, failure(tp, overflow(ops.Mul(huge, source)), source), "infinity", "gradient of output 0")

	masked := ops.Exp(ops.Add(x, tensor.Vector(-1, math.Inf(-1))))
	want(t, gradient(t, tp, masked, x)[0], 1, 0)
}

func TestCheckNumerics(t *testing.T) {
	errtest.Want(t, tensor.Try(func() { tape.CheckNumerics(tensor.Vector(0, complex(1, math.NaN())), "the logits") }),
		"the logits: NaN at element 1 of the tensor", "complex128 [2]")
	root := func(x *tensor.Tensor) *tensor.Tensor { return ops.Sqrt(tape.CheckNumerics(x, "the variance")) }
	errtest.Panics(t, func() { tape.Grad(root)(tensor.Vector(4.0, 0)) }, "the variance: infinity at element 1 of the gradient")
	for _, outer := range modes {
		for _, inner := range modes {
			want(t, outer(inner(root))(tensor.Scalar(4.0)), -1.0/32)
		}
	}
}

func ExampleTape_Records() {
	tp := tape.New()
	defer tp.Close()
	x := tp.Watch(tensor.Vector(1.0, 2, 3))
	ops.Reshape(ops.Mul(x, x), 1, 3)
	for r := range tp.Records() {
		fmt.Printf("%s %v: #%d, used %d times, gives %v\n", r.Op, r.Attrs, r.Inputs[0].ID, r.Inputs[0].Uses, r.Outputs[0].Shape)
	}
	fmt.Println(tp.Bytes(), "bytes")
	// Output:
	// Mul []: #0, used 2 times, gives [3]
	// Reshape [shape=[1 3]]: #1, used 1 times, gives [1 3]
	// 24 bytes
}

func ExampleTape_WriteDOT() {
	tp := tape.New()
	defer tp.Close()
	x := tp.Watch(tensor.Scalar(1.0))
	if err := tp.WriteDOT(os.Stdout, map[string]*tensor.Tensor{"x": x, "y": ops.Sin(x)}); err != nil {
		fmt.Println(err)
	}
	// Output:
	// digraph tape {
	// 	node [fontname=Helvetica, fontsize=11];
	// 	edge [fontname=Helvetica, fontsize=9];
	// 	op0 [shape=box, style=rounded, label="Sin"];
	// 	t0 [style=filled, fillcolor=lightblue, label="x"];
	// 	t0 -> op0 [style=bold, label=" float64 []"];
	// 	t1 [shape=ellipse, label="y"];
	// 	op0 -> t1 [style=solid, label=" float64 []"];
	// }
}

func TestBytesCountsSharedElementsOnce(t *testing.T) {
	tp := tape.New()
	x := tp.Watch(tensor.Zeros(tensor.Float32, 100))
	ops.Sin(ops.Slice(x, 0, 0, 30))
	ops.Sin(ops.Slice(x, 0, 20, 50))
	ops.Add(x, x)
	if got := tp.Bytes(); got != 200 {
		t.Errorf("got %d bytes, want 200", got)
	}
	for range tp.Records() {
		tp.Close() // a loop may call the tape
		break
	}
	if tp.Bytes() != 0 || tp.ID(x) != -1 || tp.ID(nil) != -1 || tp.WriteDOT(new(strings.Builder), map[string]*tensor.Tensor{"x": x}) == nil {
		t.Error("a closed tape holds something")
	}
}

func TestDOTEscapesNames(t *testing.T) {
	tp := tape.New()
	defer tp.Close()
	x := tp.Watch(tensor.Vector(1.0, 2))
	var dot strings.Builder
	names := map[string]*tensor.Tensor{`a"]; b [label="\N &lt;` + "\x00\xff\n\\": x, "unused": tp.Watch(tensor.Scalar(1.0))}
	ops.Mul(x, 2)
	if err := tp.WriteDOT(&dot, names); err != nil {
		t.Fatal(err)
	}
	if label := `label="a\"]; b [label=\"\\N &amp;lt;` + "\uFFFD\uFFFD" + `\n\\"`; !strings.Contains(dot.String(), label) {
		t.Errorf("%s lacks %s", &dot, label)
	}
	if _, err := exec.LookPath("dot"); err != nil {
		return
	}
	cmd := exec.Command("dot", "-Tsvg")
	cmd.Stdin = strings.NewReader(dot.String())
	svg, err := cmd.CombinedOutput()
	if nodes := strings.Count(string(svg), `class="node"`); err != nil || nodes != 5 {
		t.Errorf("Graphviz drew %d nodes, want 5: %v\n%s", nodes, err, svg)
	}
}
