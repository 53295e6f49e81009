package ops_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/gradtape/gradtape/checker"
	"github.com/gradtape/gradtape/internal/errtest"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// plainConv computes a convolution and, for the seed g, the gradients of x and the weight, by the definition.
func plainConv(x, weight, g *tensor.Tensor, o ops.Conv2DOptions) (y, dx, dw []float64) {
	xs, ws, gs := tensor.Values[float64](x), tensor.Values[float64](weight), tensor.Values[float64](g)
	y, dx, dw = make([]float64, len(gs)), make([]float64, len(xs)), make([]float64, len(ws))
	xd, wd, gd := x.Shape(), weight.Shape(), g.Shape()
	depth := wd[1] * wd[2] * wd[3]
	for i := range gs {
		image, out, row, col := i/gd[3]/gd[2]/gd[1], i/gd[3]/gd[2]%gd[1], i/gd[3]%gd[2], i%gd[3]
		for k := range depth {
			in := out/(wd[0]/o.Groups)*wd[1] + k/wd[3]/wd[2]
			r, c := row*o.Stride[0]+k/wd[3]%wd[2]*o.Dilation[0]-o.Padding[0], col*o.Stride[1]+k%wd[3]*o.Dilation[1]-o.Padding[1]
			if r >= 0 && r < xd[2] && c >= 0 && c < xd[3] {
				p, w := ((image*xd[1]+in)*xd[2]+r)*xd[3]+c, out*depth+k
				y[i], dx[p], dw[w] = y[i]+xs[p]*ws[w], dx[p]+gs[i]*ws[w], dw[w]+gs[i]*xs[p]
			}
		}
	}
	return y, dx, dw
}

func checkConv(t *testing.T, x, weight *tensor.Tensor, o ops.Conv2DOptions) {
	t.Helper()
	tp := tape.New()
	x, weight = tp.Watch(x), tp.Watch(weight)
	y := ops.Conv2D(x, weight, nil, o)
	g := tensor.NewGenerator(2).Uniform(x.DType(), 0.5, 1, y.Shape()...)
	grads, err := tp.Query(tape.Query{Targets: []*tensor.Tensor{y}, Seeds: []*tensor.Tensor{g}, Sources: []*tensor.Tensor{x, weight}})
	if err != nil {
		t.Fatal(err)
	}
	wantY, wantX, wantW := plainConv(x, weight, g, o)
	near := func(a, b float64) bool { return a == b || math.Abs(a-b) < 1e-9 }
	for name, pair := range map[string][2][]float64{
		"value": {tensor.Values[float64](y), wantY}, "gradient of x": {tensor.Values[float64](grads[0]), wantX},
		"gradient of the weight": {tensor.Values[float64](grads[1]), wantW},
	} {
		if !slices.EqualFunc(pair[0], pair[1], near) {
			t.Fatalf("wrong %s for x %v, weight %v, %+v", name, x.Shape(), weight.Shape(), o)
		}
	}
}

func TestConv2DMatchesItsDefinition(t *testing.T) {
	r, gen := rand.New(rand.NewPCG(1, 2)), tensor.NewGenerator(1)
	for range 300 {
		o := ops.Conv2DOptions{Groups: 1 + r.IntN(3)}
		x, weight := []int{r.IntN(5), 0, 0, 0}, []int{o.Groups * r.IntN(4), r.IntN(4), 0, 0}
		x[1] = o.Groups * weight[1]
		for axis := range 2 {
			o.Stride[axis], o.Padding[axis], o.Dilation[axis], weight[2+axis] = 1+r.IntN(3), r.IntN(4), 1+r.IntN(3), 1+r.IntN(4)
			x[2+axis] = max(o.Dilation[axis]*(weight[2+axis]-1)+1-2*o.Padding[axis], 1) + r.IntN(1+r.IntN(40))
		}
		checkConv(t, gen.Normal(tensor.Float64, 0, 1, x...), gen.Normal(tensor.Float64, 0, 1, weight...), o)
	}
	for dilation := 1; dilation <= 9; dilation += 4 { // results of the image's own size, in enough channels to fill a vector
		o := ops.Conv2DOptions{Stride: [2]int{1, 1}, Padding: [2]int{dilation, dilation}, Dilation: [2]int{dilation, dilation}, Groups: 2}
		for _, height := range []int{3, 30} {
			checkConv(t, gen.Normal(tensor.Float64, 0, 1, 3, 4, height, 7), gen.Normal(tensor.Float64, 0, 1, 18, 2, 3, 3), o)
		}
	}
	for stride := 1; stride <= 2; stride++ { // large enough to be cut into bands
		o := ops.Conv2DOptions{Stride: [2]int{stride, stride}, Padding: [2]int{1, 1}, Dilation: [2]int{1, 1}, Groups: 1}
		checkConv(t, gen.Normal(tensor.Float64, 0, 1, stride, 12, 67, 70), gen.Normal(tensor.Float64, 0, 1, 2, 12, 3, 3), o)
	}
	for range 40 { // tall enough for taps to share their patches, with channels on both sides of filling a tile
		o := ops.Conv2DOptions{Groups: 1 + r.IntN(2)}
		x, weight := []int{1 + r.IntN(2), 0, 40 + r.IntN(50), 20 + r.IntN(20)}, []int{o.Groups * (1 + r.IntN(9)), 1 + r.IntN(9), 2 + r.IntN(5), 1 + r.IntN(3)}
		x[1] = o.Groups * weight[1]
		for axis := range 2 {
			o.Stride[axis], o.Padding[axis], o.Dilation[axis] = 1+r.IntN(3), r.IntN(6), 1+r.IntN(3)
		}
		checkConv(t, gen.Normal(tensor.Float64, 0, 1, x...), gen.Normal(tensor.Float64, 0, 1, weight...), o)
	}
}

func TestConv2DOfLongRows(t *testing.T) {
	gen := tensor.NewGenerator(1)
	for stride := 1; stride <= 3; stride++ {
		o := ops.Conv2DOptions{Stride: [2]int{1, stride}, Padding: [2]int{1, 9}, Dilation: [2]int{1, 2}, Groups: 2}
		checkConv(t, gen.Normal(tensor.Float64, 0, 1, 2, 24, 2, 2003), gen.Normal(tensor.Float64, 0, 1, 6, 12, 2, 7), o)
	}
}

// A copy of all the patches would be 64 times the signal, and 48 elements for each weight would be 48 times the kernel.
func TestConvolutionsNeedLittleWorkingMemory(t *testing.T) {
	defer ops.SetMaxThreads(ops.SetMaxThreads(1))
	for name, shapes := range map[string][2][]int{
		"a long signal": {{1, 16, 1, 40_000}, {1, 16, 1, 64}},
		"a huge kernel": {{1, 16, 200, 200}, {1, 16, 200, 200}},
	} {
		x, weight := tensor.Ones(tensor.Float32, shapes[0]...), tensor.Ones(tensor.Float32, shapes[1]...)
		var before, after runtime.MemStats
		runtime.GC() // twice, to empty the pools of working memory
		runtime.GC()
		runtime.ReadMemStats(&before)
		y := ops.Conv2D(x, weight, nil, ops.Conv2DOptions{})
		runtime.ReadMemStats(&after)
		if times := float64(after.TotalAlloc-before.TotalAlloc) / float64(4*x.Size()); times > 2 || y.At(0, 0, 0, 0) != float64(weight.Size()) {
			t.Errorf("%s: allocated %.1f times the input, and computed %v", name, times, y.At(0, 0, 0, 0))
		}
	}
}

func TestConvolutionsAddTheirBiasInEveryBand(t *testing.T) {
	gen := tensor.NewGenerator(1)
	x, weight, bias := gen.Normal(tensor.Float64, 0, 1, 2, 8, 60, 50), gen.Normal(tensor.Float64, 0, 1, 8, 8, 3, 3), gen.Normal(tensor.Float64, 0, 1, 8)
	for name, f := range map[string]func(bias *tensor.Tensor) *tensor.Tensor{
		"Conv2D": func(bias *tensor.Tensor) *tensor.Tensor { return ops.Conv2D(x, weight, bias, ops.Conv2DOptions{}) },
		"ConvTranspose2D": func(bias *tensor.Tensor) *tensor.Tensor {
			return ops.ConvTranspose2D(x, weight, bias, ops.ConvTranspose2DOptions{Stride: [2]int{2, 2}, OutputPadding: [2]int{1, 0}})
		},
	} {
		if worst := ops.Max(ops.Abs(ops.Sub(f(bias), ops.Add(f(nil), ops.Reshape(bias, 8, 1, 1))))).Item(); !(worst < 1e-12) {
			t.Errorf("%s: the bias is off by %g", name, worst)
		}
	}
}

func TestConv2DKeepsAnInfinityInItsPlace(t *testing.T) {
	o := ops.Conv2DOptions{Stride: [2]int{1, 1}, Dilation: [2]int{1, 1}, Groups: 1}
	spoiled := func(shape ...int) *tensor.Tensor {
		values := tensor.Values[float64](tensor.Ones(tensor.Float64, shape...))
		values[shape[3]] = math.Inf(1)
		return tensor.New(values, shape...)
	}
	checkConv(t, spoiled(1, 1, 12, 12), tensor.Ones(tensor.Float64, 1, 1, 3, 3), o)
	checkConv(t, tensor.Ones(tensor.Float64, 1, 1, 12, 12), spoiled(1, 1, 3, 3), o)
	checkConv(t, spoiled(2, 6, 20, 20), tensor.Ones(tensor.Float64, 6, 6, 3, 3), o)
	checkConv(t, tensor.Ones(tensor.Float64, 2, 6, 20, 20), spoiled(6, 6, 3, 3), o)
}

func TestMaxPool2DCorners(t *testing.T) {
	nan := math.NaN()
	for _, o := range []ops.Pool2DOptions{{}, {Stride: [2]int{3, 2}}} { // the path for halving, and the general one
		for _, c := range []struct{ x, y, gradient []float64 }{
			{[]float64{1, 1, 0, 2, 1, 1, 2, 2}, []float64{1, 2}, []float64{1, 0, 0, 1, 0, 0, 0, 0}},
			{[]float64{9, 1, 0, 1, nan, nan, 2, 3}, []float64{nan, 3}, []float64{0, 0, 0, 0, 1, 0, 0, 1}},
		} {
			pool := func(x *tensor.Tensor) *tensor.Tensor { return ops.MaxPool2D(x, o) }
			x := tensor.New(c.x, 1, 1, 2, 4)
			got := fmt.Sprint(tensor.Values[float64](pool(x)), tensor.Values[float64](tape.Grad(pool)(x)))
			if want := fmt.Sprint(c.y, c.gradient); got != want {
				t.Errorf("%+v of %v: got %s, want %s", o, c.x, got, want)
			}
		}
	}
}

func TestConvolutionErrors(t *testing.T) {
	x, weight := tensor.Ones(tensor.Float32, 1, 2, 4, 4), tensor.Ones(tensor.Float32, 2, 2, 3, 3)
	for want, f := range map[string]func(){
		"Conv2D: channels do not match":       func() { ops.Conv2D(x, weight, nil, ops.Conv2DOptions{Groups: 2}) },
		"Conv2D: a window that spans 5":       func() { ops.Conv2D(x, weight, nil, ops.Conv2DOptions{Dilation: [2]int{2, 2}}) },
		"must be positive":                    func() { ops.Conv2D(x, weight, nil, ops.Conv2DOptions{Stride: [2]int{-1, 1}}) },
		"past the limit":                      func() { ops.Conv2D(x, weight, nil, ops.Conv2DOptions{Padding: [2]int{math.MaxInt, 0}}) },
		"want a bias of [2]":                  func() { ops.Conv2D(x, weight, x, ops.Conv2DOptions{}) },
		"want four axes":                      func() { ops.Conv2D(ops.Sum(x, 0), weight, nil, ops.Conv2DOptions{}) },
		"Conv1D: x is [1 2 4 4]":              func() { ops.Conv1D(x, weight, nil, ops.Conv1DOptions{}) },
		"ConvTranspose2D: output padding":     func() { ops.ConvTranspose2D(x, weight, nil, ops.ConvTranspose2DOptions{OutputPadding: [2]int{1, 0}}) },
		"ConvTranspose2D: channels":           func() { ops.ConvTranspose2D(x, x, nil, ops.ConvTranspose2DOptions{}) },
		"leaves no image":                     func() { ops.ConvTranspose2D(x, weight, nil, ops.ConvTranspose2DOptions{Padding: [2]int{9, 9}}) },
		"MaxPool2D: padding [2 0] is more":    func() { ops.MaxPool2D(x, ops.Pool2DOptions{Padding: [2]int{2, 0}}) },
		"AvgPool2D: dtype int64":              func() { ops.AvgPool2D(ops.Cast(x, tensor.Int64), ops.Pool2DOptions{}) },
		"AvgPool2D: a window that spans 5":    func() { ops.AvgPool2D(x, ops.Pool2DOptions{Window: [2]int{5, 5}}) },
		"MaxPool2D: x is [2 4 4]; want [batc": func() { ops.MaxPool2D(ops.Sum(x, 0), ops.Pool2DOptions{}) },
	} {
		errtest.Panics(t, f, want)
	}
}

// BenchmarkConv2D times a convolution with both its gradients, for each kind of shape.
func BenchmarkConv2D(b *testing.B) {
	for _, c := range []struct {
		name                                                  string
		batch, in, out, size, kernel, stride, dilation, group int
	}{
		{"plain", 16, 32, 32, 28, 3, 1, 1, 1},
		{"odd", 15, 31, 33, 29, 3, 1, 1, 1},
		{"strided", 16, 32, 32, 56, 3, 2, 1, 1},
		{"dilated", 16, 32, 32, 28, 3, 1, 2, 1},
		{"very-dilated", 16, 32, 32, 28, 3, 1, 8, 1},
		{"5x5", 16, 32, 32, 28, 5, 1, 1, 1},
		{"1x1", 16, 64, 64, 28, 1, 1, 1, 1},
		{"deep", 16, 128, 128, 4, 3, 1, 1, 1},
		{"one-image", 1, 32, 32, 112, 3, 1, 1, 1},
		{"few-channels", 16, 3, 32, 28, 3, 1, 1, 1},
		{"grouped", 16, 32, 32, 28, 3, 1, 1, 4},
		{"depthwise", 16, 32, 32, 28, 3, 1, 1, 32},
	} {
		b.Run(c.name, func(b *testing.B) {
			gen, pad := tensor.NewGenerator(1), c.dilation*(c.kernel/2)
			x := gen.Normal(tensor.Float32, 0, 1, c.batch, c.in, c.size, c.size)
			weight := gen.Normal(tensor.Float32, 0, 1, c.out, c.in/c.group, c.kernel, c.kernel)
			o := ops.Conv2DOptions{Stride: [2]int{c.stride, c.stride}, Padding: [2]int{pad, pad}, Dilation: [2]int{c.dilation, c.dilation}, Groups: c.group}
			var pool tensor.Pool
			seed := ops.Conv2D(x, weight, nil, o)
			for b.Loop() {
				scope, tp := pool.Begin(), tape.New()
				x, weight := tp.Watch(scope.Enter(x)), tp.Watch(weight)
				y := ops.Conv2D(x, weight, nil, o)
				if _, err := tp.Query(tape.Query{Targets: []*tensor.Tensor{y}, Seeds: []*tensor.Tensor{seed}, Sources: []*tensor.Tensor{x, weight}}); err != nil {
					b.Fatal(err)
				}
				scope.End()
			}
			flops := 6 * seed.Size() * (weight.Size() / c.out)
			b.ReportMetric(float64(flops)*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOP/s")
		})
	}
}

func TestOutputPaddingOfAStrideOrMore(t *testing.T) {
	gen, o := tensor.NewGenerator(1), ops.ConvTranspose2DOptions{Dilation: [2]int{3, 2}, OutputPadding: [2]int{2, 1}}
	f := func(x, weight *tensor.Tensor) *tensor.Tensor {
		return ops.Square(ops.ConvTranspose2D(x, weight, nil, o))
	}
	inputs := []*tensor.Tensor{gen.Normal(tensor.Float64, 0, 1, 1, 2, 2, 3), gen.Normal(tensor.Float64, 0, 1, 2, 1, 2, 2)}
	checker.Assert(t, f, inputs, checker.Order(2))
}

func TestAvgPool2DOfAWholeImage(t *testing.T) {
	y := ops.AvgPool2D(tensor.New([]float64{1, 2, 3, 4, 5, 9}, 1, 2, 1, 3), ops.Pool2DOptions{Window: [2]int{1, 3}})
	if got := fmt.Sprint(y.Shape(), tensor.Values[float64](y)); got != "[1 2 1 1] [2 6]" {
		t.Errorf("got %s", got)
	}
}
