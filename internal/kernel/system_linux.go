package kernel

import (
	"bytes"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// yieldThread lets the system run another thread on this processor, if one is waiting.
func yieldThread() { syscall.Syscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }

var hugePagesAllowed = sync.OnceValue(func() bool {
	setting, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return err == nil && !bytes.Contains(setting, []byte("[never]"))
})

// preferHugePages asks for huge pages beneath new, zeroed memory. Failure is harmless, and comes before Linux 6.1 or with
// GODEBUG=disablethp=1.
func preferHugePages(words []uint64) {
	const (
		hugePage = 2 << 20
		collapse = 25 // MADV_COLLAPSE, which unlike MADV_HUGEPAGE leaves no mark on the heap for its next owner
	)
	if !hugePagesAllowed() {
		return
	}
	for i := len(words) - 1; i > -hugePage/wordBytes; i -= hugePage / wordBytes {
		words[max(i, 0)] = 0 // only a huge page that has been touched is made
	}
	start := uintptr(unsafe.Pointer(&words[0])) &^ (hugePage - 1)
	end := uintptr(unsafe.Pointer(&words[len(words)-1]))&^(hugePage-1) + hugePage
	syscall.Syscall(syscall.SYS_MADVISE, start, end-start, collapse)
}
