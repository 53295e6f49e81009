package storage

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
)

// A Tracer is told of the state that a traced function touches. Variables and generators take no tensor that could carry
// the tracer to them, and a trace that missed one would be stale in silence, so they find it through their goroutine.
type Tracer interface {
	// Value returns a variable's value as a new handle that the trace reads afresh at each call.
	Value(c *Cell) *Header
	// Draw returns a random tensor that the trace draws afresh at each call.
	Draw(draw func() *Header) *Header
	// RefuseChange panics, because a trace would not repeat a change to a variable.
	RefuseChange()
}

var tracing struct {
	count   atomic.Int32 // spares a program that is not tracing from looking any further
	mu      sync.Mutex
	tracers map[string]Tracer // by goroutine
}

// CurrentTracer returns the tracer that is recording this goroutine, or nil.
func CurrentTracer() Tracer {
	if tracing.count.Load() == 0 {
		return nil
	}
	id := goroutine()
	tracing.mu.Lock()
	defer tracing.mu.Unlock()
	return tracing.tracers[id]
}

// WithTracer calls f with t, which may be nil, as this goroutine's tracer.
func WithTracer(t Tracer, f func()) {
	if t != nil || tracing.count.Load() > 0 {
		id := goroutine()
		defer swapTracer(id, swapTracer(id, t))
	}
	f()
}

func swapTracer(id string, t Tracer) Tracer {
	tracing.mu.Lock()
	defer tracing.mu.Unlock()
	old := tracing.tracers[id]
	if delete(tracing.tracers, id); t != nil {
		if tracing.tracers == nil {
			tracing.tracers = map[string]Tracer{}
		}
		tracing.tracers[id] = t
	}
	tracing.count.Store(int32(len(tracing.tracers)))
	return old
}

// goroutine returns the start of a stack dump, "goroutine 7 ", which is the one place where Go names the caller's.
func goroutine() string {
	var dump [40]byte
	id, _, _ := bytes.Cut(dump[:runtime.Stack(dump[:], false)], []byte("["))
	return string(id)
}

func refuseIfTracing() {
	if t := CurrentTracer(); t != nil {
		t.RefuseChange()
	}
}
