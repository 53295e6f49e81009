// Bridge is the shared library that roundtrip.py loads.
package main

import "C"

import (
	"log"
	"runtime"
	"unsafe"

	"github.com/gradtape/gradtape/interop/dlpack"
	"github.com/gradtape/gradtape/ops"
	"github.com/gradtape/gradtape/tensor"
)

// flip takes over a DLPack tensor, and returns one with its first axis reversed, or null after an error.
//
//export flip
func flip(p unsafe.Pointer, legacy, share bool) unsafe.Pointer {
	defer runtime.GC() // a shared tensor must survive it
	var in dlpack.Managed = (*dlpack.Versioned)(p)
	if legacy {
		in = (*dlpack.Legacy)(p)
	}
	var (
		y   *tensor.Tensor
		err error
	)
	if share {
		err = dlpack.Borrow(in, func(x *tensor.Tensor, scope *tensor.Scope) { y = scope.Keep(ops.Flip(x, 0)) })
	} else if y, err = dlpack.Import(in); err == nil {
		y = ops.Flip(y, 0)
	}
	if err != nil {
		log.Print(err)
		return nil
	}
	if legacy {
		out, _ := dlpack.ExportLegacy(y, dlpack.ExportOptions{Share: share})
		return unsafe.Pointer(out)
	}
	out, _ := dlpack.Export(y, dlpack.ExportOptions{Share: share})
	return unsafe.Pointer(out)
}

func main() {}
