//go:build mpi

package main

import (
	"os"
	"testing"

	"github.com/gradtape/gradtape/internal/grouptest"
)

// TestMain makes the test's binary the program itself, when mpirun starts it.
func TestMain(m *testing.M) {
	if os.Getenv("OMPI_COMM_WORLD_RANK") != "" {
		main()
		return
	}
	m.Run()
}

func TestAccuracyOnTwoRanks(t *testing.T) {
	output, err := grouptest.Mpirun(t.Context(), os.Args[0]).Output()
	checkAccuracy(t, string(output), err)
}
