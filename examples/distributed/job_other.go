//go:build !mpi

package main

import (
	"errors"

	"github.com/gradtape/gradtape/parallel"
)

func inJob(func(*parallel.Group) error) error {
	return errors.New(`this program was built without MPI. Install Open MPI (on Debian: openmpi-bin libopenmpi-dev pkgconf), and run:

	go build -tags mpi -o distributed ./examples/distributed
	mpirun -np 2 ./distributed`)
}
