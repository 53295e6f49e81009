// Package grouptest holds the tests that every kind of group must pass. Each replica calls the same function.
package grouptest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/parallel"
	"github.com/gradtape/gradtape/tape"
	"github.com/gradtape/gradtape/tensor"
)

// Mpirun returns the command that runs a program on two ranks of this machine, over shared memory.
func Mpirun(ctx context.Context, program ...string) *exec.Cmd {
	args := strings.Fields("-np 2 --oversubscribe --bind-to none --mca mpi_yield_when_idle 1 " +
		"--mca pml ob1 --mca btl self,vader --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo --mca plm isolated")
	if os.Getuid() == 0 {
		args = append(args, "--allow-run-as-root")
	}
	cmd := exec.CommandContext(ctx, "mpirun", append(args, program...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that mpirun ends the ranks
	return cmd
}

// Refused fails the test unless err has each of the words.
func Refused(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got the error %v; want one with %q", err, word)
		}
	}
}

// Same fails the test unless two tensors have the same dtype, shape and elements.
func Same(t *testing.T, what string, got, want *tensor.Tensor) {
	t.Helper()
	if got.DType() != want.DType() || !slices.Equal(got.Shape(), want.Shape()) ||
		!slices.Equal(tensor.Values[complex128](got), tensor.Values[complex128](want)) {
		t.Errorf("%s: got %v; want %v", what, got, want)
	}
}

// Collectives tests a group of two replicas or more.
func Collectives(t *testing.T, g *parallel.Group) {
	values(t, g)
	derivatives(t, g)
	disagreements(t, g)
}

// packed returns the value whose components f makes.
func packed(g *parallel.Group, f func(rank int) *tensor.Tensor) parallel.Value {
	components := make([]*tensor.Tensor, g.Size())
	for rank := range components {
		components[rank] = f(rank)
	}
	return parallel.Pack(components...)
}

// values holds the group's collectives against those of a Value, which are plain ops.
func values(t *testing.T, g *parallel.Group) {
	mine := func(v parallel.Value) *tensor.Tensor { return v.Unpack()[g.Rank()] }
	for dtype := tensor.Bool; dtype <= tensor.Complex128; dtype++ {
		rows := func(rank, n int) *tensor.Tensor {
			elements := make([]int, n*70)
			for i := range elements {
				elements[i] = (i*7 + rank*31) % 250 // so that bytes wrap around
			}
			x := ops.Cast(tensor.New(elements, n, 70), dtype)
			if dtype.IsComplex() {
				return ops.Mul(x, 1+2i)
			}
			return x
		}
		for _, n := range []int{0, 3} {
			even := packed(g, func(rank int) *tensor.Tensor { return rows(rank, n) })
			if dtype != tensor.Bool {
				Same(t, fmt.Sprint("AllReduce of ", dtype), g.AllReduce(mine(even)), mine(even.AllReduce()))
			}
			Same(t, fmt.Sprint("Broadcast of ", dtype), g.Broadcast(mine(even), 1), mine(even.Broadcast(1)))
			ragged := packed(g, func(rank int) *tensor.Tensor { return rows(rank, n*rank) })
			Same(t, fmt.Sprint("AllGather of ", dtype), g.AllGather(mine(ragged)), mine(ragged.AllGather()))
		}
	}
}

// derivatives holds the first two derivatives on a tape for each replica against those on one tape. Every number is a small
// integer, so they are equal.
func derivatives(t *testing.T, g *parallel.Group) {
	for _, c := range []struct {
		name    string
		ragged  int
		inside  func(*tensor.Tensor) *tensor.Tensor
		outside func(parallel.Value) parallel.Value
	}{
		{"AllReduce", 0, g.AllReduce, parallel.Value.AllReduce},
		{"AllGather", 1, g.AllGather, parallel.Value.AllGather},
		{"Broadcast", 0, func(x *tensor.Tensor) *tensor.Tensor { return g.Broadcast(x, 1) },
			func(v parallel.Value) parallel.Value { return v.Broadcast(1) }},
	} {
		xs := packed(g, func(rank int) *tensor.Tensor {
			return ops.Slice(ops.Add(tensor.Vector(1.0, -2, 3, 4, -5, 6), rank), 0, 0, 2+c.ragged*rank)
		}).Unpack()
		target := func(rank int, y *tensor.Tensor) *tensor.Tensor {
			return ops.Mul(ops.Sum(ops.Mul(ops.Square(y), y)), rank+1)
		}
		want := twice(t, xs, func(xs []*tensor.Tensor) *tensor.Tensor {
			total := tensor.Scalar(0.0)
			for rank, y := range c.outside(parallel.Pack(xs...)).Unpack() {
				total = ops.Add(total, target(rank, y))
			}
			return total
		})
		got := twice(t, xs[g.Rank():g.Rank()+1], func(xs []*tensor.Tensor) *tensor.Tensor { return target(g.Rank(), c.inside(xs[0])) })
		for order := range got {
			Same(t, fmt.Sprintf("derivative %d of %s", order+1, c.name), got[order][0], want[order][g.Rank()])
		}
	}
}

// twice returns the gradients of f, and those of the sum of their squares.
func twice(t *testing.T, xs []*tensor.Tensor, f func([]*tensor.Tensor) *tensor.Tensor) [2][]*tensor.Tensor {
	outer, inner := tape.New(tape.ZerosIfUnconnected()), tape.New(tape.ZerosIfUnconnected())
	xs = slices.Clone(xs)
	watched := slices.Clone(xs)
	for i := range xs {
		xs[i] = outer.Watch(xs[i])
		watched[i] = inner.Watch(xs[i])
	}
	first, err := inner.Gradient(f(watched), watched...)
	Must(t, err)
	second, err := outer.Gradient(ops.Square(ops.Concat(first, 0)), xs...)
	Must(t, err)
	return [2][]*tensor.Tensor{first, second}
}

// Must ends a replica, from any goroutine, unless err is nil.
func Must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		panic(&tensor.Error{Op: t.Name(), Err: err})
	}
}

func disagreements(t *testing.T, g *parallel.Group) {
	x, rank := tensor.Vector(1.0, 2), g.Rank()
	try := func(f func(), words ...string) { t.Helper(); Refused(t, tensor.Try(f), words...) }
	try(func() { g.AllReduce(tensor.Zeros(tensor.Float32, 2, rank+1)) }, "replica 0", "[2 1]", "replica 1", "[2 2]")
	try(func() { g.AllGather(tensor.Zeros(tensor.Float32, 2, rank+1)) }, "disagree", "in each row")
	try(func() { g.AllReduce(ops.Cast(x, tensor.Float32+tensor.DType(rank%2))) }, tensor.Float32.String(), tensor.Float64.String())
	try(func() { g.Broadcast(x, rank) }, "from replica 0", "from replica 1")
	try(func() { []func(*tensor.Tensor) *tensor.Tensor{g.AllReduce, g.AllGather}[rank%2](x) }, "AllReduce", "AllGather")
	try(func() { g.Broadcast(x, g.Size()) }, "out of range")
	try(func() { g.AllGather(tensor.Scalar(1)) }, "scalar")
	try(func() { g.AllReduce(tensor.Vector(true)) }, "bools")

	tp := tape.New()
	x = tp.Watch(x)
	both := []*tensor.Tensor{g.AllReduce(x), g.AllReduce(x)}
	_, err := tp.Gradient(both[rank%2], x)
	Refused(t, err, "disagree", "gradient of collective")

	Same(t, "AllReduce after the errors", g.AllReduce(tensor.Scalar(1)), tensor.Scalar(g.Size()))
}
