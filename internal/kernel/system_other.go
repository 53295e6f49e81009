//go:build !linux

package kernel

import "unsafe"

func yieldThread() {}

func preferHugePages(unsafe.Pointer, int) {}
