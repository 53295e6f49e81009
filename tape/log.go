package tape

import (
	"math"
	"slices"
	"sync"

	"github.com/gradtape/gradtape/attr"
	"github.com/gradtape/gradtape/internal/engine"
	"github.com/gradtape/gradtape/tensor"
)

// A log is a tape's records. The tensors on the tape are numbered in order, so an op comes after those that made its
// inputs.
type log struct {
	entries []entry
	args    []engine.Arg // each entry's inputs, then its outputs
	uses    []int32      // for each tensor, how many inputs of recorded ops it is
}

// An entry is one recorded op.
type entry struct {
	op              *engine.Op
	rule            *engine.Rule // nil if the op has none
	attrs           attr.List
	first           int // in the log's args
	inputs, outputs int32
}

// constant is the number of a tensor that is not on the tape.
const constant = -1

// spareLogs keeps a loop that makes a tape at each step from growing a new log each time.
var spareLogs = sync.Pool{New: func() any { return new(log) }}

func newLog() *log { return spareLogs.Get().(*log) }

// oversized reports whether a list's room is left from a far longer tape. A loop of short ones must not keep it for ever.
func oversized[E any](list []E) bool { return cap(list) > max(1<<16, 8*len(list)) }

func (l *log) recycle() {
	if oversized(l.args) {
		return
	}
	clear(l.entries)
	clear(l.args)
	*l = log{l.entries[:0], l.args[:0], l.uses[:0]}
	spareLogs.Put(l)
}

// maxTensors is the most that a log can number. It is a variable so that a test can reach it.
var maxTensors = math.MaxInt32

// addValue numbers a new tensor.
func (l *log) addValue() int32 {
	if len(l.uses) == maxTensors {
		panic(engine.Errorf("Tape", "more than %d tensors are on one tape; use a new tape for each step", maxTensors))
	}
	l.uses = append(l.uses, 0)
	return int32(len(l.uses) - 1)
}

// add records a call and its results, keeping only the values that the rule reads.
func (l *log) add(c *engine.Call, out engine.Tensors, rule *engine.Rule, level *engine.Level) {
	inputs, outputs, first := c.In.Len(), out.Len(), len(l.args)
	l.entries, l.args = extend(l.entries, 1), extend(l.args, inputs+outputs)
	e := &l.entries[len(l.entries)-1]
	e.op, e.rule, e.attrs, e.first, e.inputs, e.outputs = c.Op, rule, c.Attrs, first, int32(inputs), int32(outputs)

	reads, watched := engine.ReadsShapes, 0
	if rule != nil {
		reads = rule.Reads
	}
	for i := range inputs {
		if x := c.In.At(i); level.Owns(x) {
			l.uses[engine.Header(x).ID]++
			watched++
		}
	}
	for i := range inputs + outputs {
		var x *tensor.Tensor
		var keep bool
		if i < inputs {
			x = c.In.At(i)
			keep = reads&engine.ReadsInputs != 0 || reads&engine.ReadsOthers != 0 && (watched > 1 || !level.Owns(x))
		} else {
			x, keep = out.At(i-inputs), reads&engine.ReadsOutputs != 0
		}
		h, arg := engine.Header(x), &l.args[first+i]
		arg.Shape, arg.Kind, arg.ID = h.Shape, h.Kind, constant
		if level.Owns(x) {
			arg.ID, x = h.ID, engine.Tensor(h.Beneath)
		}
		if keep || reads&engine.ReadsIndices != 0 && !tensor.DType(h.Kind).IsTrainable() {
			arg.Value = x
		}
	}
}

// extend lengthens one of a log's lists. The new elements are zero, because recycle has left them so.
func extend[E any](list []E, n int) []E {
	if len(list)+n > cap(list) {
		list = slices.Grow(list, n)
	}
	return list[:len(list)+n]
}

// argsOf returns an entry's inputs and outputs.
func (l *log) argsOf(e *entry) (in, out []engine.Arg) {
	args := l.args[e.first:][:e.inputs+e.outputs]
	return args[:e.inputs], args[e.inputs:]
}
