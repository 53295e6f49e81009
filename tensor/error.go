package tensor

import "fmt"

// An Error reports misuse, such as a bad shape, dtype or index. Ops panic with one; [Try], and every function that
// takes a callback and returns an error, returns it instead.
type Error struct {
	Op  string // the op or function that refused
	Err error  // why
}

func (e *Error) Error() string { return e.Op + ": " + e.Err.Error() }

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

func errorf(op, format string, args ...any) *Error { return &Error{op, fmt.Errorf(format, args...)} }

func must(op string, err error) {
	if err != nil {
		panic(&Error{op, err})
	}
}

// Try calls f, and returns the [*Error] that it panics with, if any. Every other panic goes on.
func Try(f func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *Error:
			err = r
		default:
			panic(r)
		}
	}()
	f()
	return nil
}
