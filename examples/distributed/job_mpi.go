//go:build mpi

package main

import (
	"errors"

	"github.com/gradtape/gradtape/parallel"
	"github.com/gradtape/gradtape/parallel/mpi"
)

// inJob calls f with this process's place in the MPI job.
func inJob(f func(*parallel.Group) error) error {
	world, err := mpi.Init()
	if err != nil {
		return err
	}
	return errors.Join(f(world.Group), world.Close())
}
