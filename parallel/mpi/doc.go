// Package mpi links the processes of an Open MPI job into a parallel.Group, so that they can train one model together.
//
// It needs cgo, pkg-config, Open MPI's headers and the build tag mpi; without the tag it is empty.
//
//	go build -tags mpi -o train . && mpirun -np 2 ./train
//
// If a process dies, or exits without closing its World, mpirun ends the job with an error.
package mpi
