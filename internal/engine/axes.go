package engine

// Axis returns an axis of dims as a count from the start, or panics in the name of op.
func Axis(op string, axis int, dims []int) int {
	if axis < -len(dims) || axis >= len(dims) {
		panic(Errorf(op, "axis %d is out of range for shape %v", axis, dims))
	}
	if axis < 0 {
		return axis + len(dims)
	}
	return axis
}

// Around returns the number of elements before an axis, along it, and after it.
func Around(dims []int, axis int) (outer, n, inner int) {
	return Count(dims[:axis]), dims[axis], Count(dims[axis+1:])
}

// Count returns the product of some sizes of a valid shape.
func Count(dims []int) int {
	n := 1
	for _, d := range dims {
		n *= d
	}
	return n
}

// Axes is a set of a shape's axes.
type Axes uint64

// NewAxes returns the named axes of dims, or all of them if none is named. It panics in the name of op if one is out of
// range or named twice.
func NewAxes(op string, named, dims []int) Axes {
	if len(named) == 0 {
		return 1<<len(dims) - 1
	}
	var set Axes
	for _, axis := range named {
		axis = Axis(op, axis, dims)
		if set.Has(axis) {
			panic(Errorf(op, "axis %d of shape %v is named twice in %v", axis, dims, named))
		}
		set |= 1 << axis
	}
	return set
}

// Has reports whether the set has an axis, counted from the start.
func (s Axes) Has(axis int) bool { return s>>axis&1 != 0 }

// Shape appends what is left of dims once the set's axes are reduced: dropped, or kept with size 1.
func (s Axes) Shape(shape, dims []int, keep bool) []int {
	for axis, d := range dims {
		if !s.Has(axis) {
			shape = append(shape, d)
		} else if keep {
			shape = append(shape, 1)
		}
	}
	return shape
}
