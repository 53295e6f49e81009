// Package parallel runs work on several goroutines or machines.
//
// An [Executor] runs functions in order, in the background, and gives a [Future] for each.
//
// [Run] and [Map] call one function on several replicas at once. Each replica has a [Group], through which it meets the
// others in collectives: all-reduce, broadcast and all-gather, which can all be differentiated. Package mpi gives a group
// whose replicas are processes. A trainer from package train uses either kind to shard its steps.
package parallel
