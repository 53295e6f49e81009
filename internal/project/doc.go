// Package project holds the tests of the repository as a whole: its layers, its dependencies, and the code in its manual.
package project
