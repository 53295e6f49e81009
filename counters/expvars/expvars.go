// Package expvars publishes the library's counters through [expvar]. It stands apart because importing expvar registers
// the handler of /debug/vars with [net/http.DefaultServeMux]; nothing else in the library does so.
package expvars

import (
	"expvar"

	"github.com/gradtape/gradtape/counters"
)

// Publish turns counting on for good, and publishes [counters.Counts] under a name, such as "gradtape".
// Like [expvar.Publish], it panics if the name is taken.
func Publish(name string) {
	expvar.Publish(name, expvar.Func(func() any { return counters.Read() }))
	counters.Start()
}
