// Package errtest lets a test say what an error must tell its reader.
package errtest

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/gradtape/gradtape/tensor"
)

// Want fails the test unless err is a [*tensor.Error] whose message has each of the words.
func Want(t testing.TB, err error, words ...string) {
	t.Helper()
	_, ok := errors.AsType[*tensor.Error](err)
	if !ok || slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(err.Error(), word) }) {
		t.Errorf("got %v, want a *tensor.Error with %q", err, words)
	}
}

// Panics is [Want] for the error that f panics with.
func Panics(t testing.TB, f func(), words ...string) {
	t.Helper()
	Want(t, tensor.Try(f), words...)
}
