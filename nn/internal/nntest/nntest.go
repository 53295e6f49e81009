// Package nntest holds what the tests of nn and its subpackages share.
package nntest

import (
	"maps"
	"math/cmplx"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/interop/safetensors"
	"github.com/gradtape/gradtape/nn/internal/saved"
	"github.com/gradtape/gradtape/tensor"
)

// Must returns a value, or panics with its error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// OK ends the test if there is an error.
func OK(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Fixture returns the tensors under a prefix in the file that fixtures.py wrote in a directory.
func Fixture(t testing.TB, dir, prefix string) map[string]*tensor.Tensor {
	t.Helper()
	all, _, err := safetensors.Load(os.DirFS(dir), "pytorch.safetensors")
	OK(t, err)
	return saved.Under(prefix, all)
}

// Near fails the test unless two tensors have one shape, and elements within a tolerance. NaN is near nothing.
func Near(t testing.TB, what string, got, want *tensor.Tensor, tolerance float64) {
	t.Helper()
	g, w := tensor.Values[complex128](got), tensor.Values[complex128](want)
	near := func(a, b complex128) bool { return cmplx.Abs(a-b) <= tolerance*max(1, cmplx.Abs(b)) }
	if !slices.Equal(got.Shape(), want.Shape()) || !slices.EqualFunc(g, w, near) {
		t.Errorf("%s is\n%v\nwant\n%v", what, got, want)
	}
}

// AllNear is [Near] for tensors by name.
func AllNear(t testing.TB, got, want map[string]*tensor.Tensor, tolerance float64) {
	t.Helper()
	names := slices.Sorted(maps.Keys(got))
	if wanted := slices.Sorted(maps.Keys(want)); !slices.Equal(names, wanted) {
		t.Fatalf("the names are %q; want %q", names, wanted)
	}
	for _, name := range names {
		Near(t, name, got[name], want[name], tolerance)
	}
}

// Says fails the test unless there is an error whose text has every part.
func Says(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("the error is %v; want it to say %q", err, part)
		}
	}
}

// Refuse fails the test unless each function panics with a [*tensor.Error] that says its key.
func Refuse(t testing.TB, cases map[string]func()) {
	t.Helper()
	for text, f := range cases {
		Says(t, tensor.Try(f), text)
	}
}
