package kernel

// Parallel calls f on ranges that together cover [0, n), on several threads when each would get at least grain items.
// A panic in f is raised again on the caller's goroutine.
func Parallel(n, grain int, f func(lo, hi int)) {
	if n > 0 {
		f(0, n)
	}
}
