// Package dlpack exchanges tensors with other libraries in the same process, such as NumPy and PyTorch, through DLPack 1.
// It needs cgo; without it the package is empty.
//
// A *Versioned is C's DLManagedTensorVersioned*, and a *Legacy is its DLManagedTensor*; convert with unsafe.Pointer.
// Whoever holds one calls its deleter exactly once, and Import and Borrow do so for their caller.
//
// A tensor never changes, so elements are copied, unless the caller promises that the other library will not write to them.
package dlpack
