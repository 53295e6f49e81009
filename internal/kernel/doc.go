// Package kernel holds the loops over slices that ops run, and the workers that share them out.
//
// Kernels trust their callers: lengths have been checked before one is called.
package kernel

// Float is the element type of the vectorised kernels.
type Float interface{ float32 | float64 }
