//go:build !linux

package kernel

func yieldThread() {}

func preferHugePages([]uint64) {}
