//go:build cgo

package dlpack

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/cgo"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

var python = flag.String("python", "", "a Python `program` that has NumPy 2.1 or later, and perhaps PyTorch")

func TestThroughPython(t *testing.T) {
	if *python == "" {
		t.Skip("give -python")
	}
	bridge := filepath.Join(t.TempDir(), "bridge.so")
	build := exec.Command("go", "build", "-buildmode=c-shared", "-o", bridge, "./testdata/bridge")
	build.Env = append(os.Environ(), "GOEXPERIMENT=cgocheck2")
	for _, cmd := range []*exec.Cmd{build, exec.Command(*python, "testdata/roundtrip.py", bridge)} {
		output, err := cmd.CombinedOutput()
		if t.Logf("%s", output); err != nil {
			t.Fatalf("%v: %v", cmd, err)
		}
	}
}

func Example() {
	m, err := Export(tensor.Vector(1.0, 2, 3), ExportOptions{})
	if err != nil {
		log.Fatal(err)
	}
	p := unsafe.Pointer(m) // a DLManagedTensorVersioned*, to hand to C

	x, err := Import((*Versioned)(p))
	fmt.Println(tensor.Values[float64](x), err)
	// Output: [1 2 3] <nil>
}

func TestEveryDTypeComesBack(t *testing.T) {
	for dtype := range codes {
		for _, x := range []*tensor.Tensor{tensor.Scalar(3), tensor.Zeros(tensor.Int64, 2, 0), tensor.New(make([]int, 12), 3, 4), tensor.Vector(0, 1, 2)} {
			for _, o := range []ExportOptions{{}, {Share: true}} {
				x := ops.Cast(x, dtype)
				versioned, _ := Export(x, o)
				legacy, _ := ExportLegacy(x, o)
				for _, m := range []Managed{versioned, legacy} {
					if y, err := Import(m); err != nil || fmt.Sprint(y.DType(), y.Shape(), y) != fmt.Sprint(dtype, x.Shape(), x) {
						t.Errorf("got %v and %v; want %v", y, err, x)
					}
				}
			}
		}
	}
}

func set[T ~int64 | ~uintptr | ~uint64 | ~uint32](p *T, values ...int64) {
	for i, value := range values {
		unsafe.Slice(p, len(values))[i] = T(value)
	}
}

// produce returns a copy of x as another library's tensor, and checks at the end that it was deleted once.
func produce(t *testing.T, x *tensor.Tensor) *Versioned {
	m, _ := Export(x, ExportOptions{})
	deleted := 0
	set(&m.c.context, int64(cgo.NewHandle(func() { deleted++ })))
	t.Cleanup(func() {
		if deleted != 1 {
			t.Errorf("the deleter was called %d times", deleted)
		}
	})
	return m
}

func TestStridesAndOffsets(t *testing.T) {
	for _, c := range []struct {
		strides []int64
		offset  int64
		want    []int
	}{
		{nil, 8, []int{2, 3, 4, 5}},
		{[]int64{1, 3}, 0, []int{0, 3, 1, 4}},
		{[]int64{-3, -1}, 20, []int{5, 4, 2, 1}},
		{[]int64{0, 2}, 4, []int{1, 3, 1, 3}},
		{nil, 3, []int{1 << 8, 2 << 8, 3 << 8, 4 << 8}}, // misaligned, on a little-endian machine
	} {
		m := produce(t, tensor.New([]int32{0, 1, 2, 3, 4, 5}, 2, 3))
		v := &m.c.view
		set(v.shape, 2, 2)
		set(&v.byte_offset, c.offset)
		if set(v.strides, c.strides...); c.strides == nil {
			v.strides = nil
		}
		if x, err := Import(m); err != nil || !slices.Equal(tensor.Values[int](x), c.want) {
			t.Errorf("%+v: got %v and %v", c, x, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for want, spoil := range map[string]func(*Versioned){
		"DLPack 2.0":       func(m *Versioned) { m.c.major = 2 },
		"device of type 2": func(m *Versioned) { m.c.view.device_type = 2 },
		"type code 3":      func(m *Versioned) { m.c.view.code = 3 },
		"4 lanes":          func(m *Versioned) { m.c.view.lanes = 4 },
		"-1 axes":          func(m *Versioned) { m.c.view.ndim = -1 },
		"no shape":         func(m *Versioned) { m.c.view.shape = nil },
		"no data":          func(m *Versioned) { m.c.view.data = nil },
		"negative size":    func(m *Versioned) { set(m.c.view.shape, -2) },
		"past the limit":   func(m *Versioned) { set(m.c.view.strides, -1<<63) },
	} {
		m := produce(t, tensor.Vector(1.0, 2, 3))
		spoil(m)
		if _, err := Import(m); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
	for _, m := range []Managed{nil, (*Versioned)(nil), (*Legacy)(nil)} {
		if _, err := Import(m); err == nil {
			t.Errorf("imported a nil %T", m)
		}
	}
	if _, err := Export(nil, ExportOptions{}); err == nil {
		t.Error("exported nil")
	}
}

func TestABorrowedTensorIsInPlaceAndEnds(t *testing.T) {
	m := produce(t, tensor.Vector(1.0, 2, 3))
	var escaped, kept *tensor.Tensor
	err := Borrow(m, func(x *tensor.Tensor, scope *tensor.Scope) {
		*(*float64)(m.c.view.data) = 5 // breaks the promise, to show that nothing was copied
		escaped, kept = ops.Reshape(x, 1, 3), scope.Keep(ops.Sum(x))
	})
	if err != nil || kept.Item() != 10 || tensor.Try(func() { ops.Sum(escaped) }) == nil {
		t.Errorf("got %v and %v; want 10, and an error for the view that escaped", kept, err)
	}
}
