package graph

import (
	"fmt"
	"slices"

	"github.com/gradtape/gradtape/internal/engine"
)

// Simplify ends the building, and returns the graph with common subexpressions merged and dead ops dropped. Its derivatives
// are the same.
func (g *Graph) Simplify() *Graph {
	g.constants = nil
	type expression struct {
		op    *engine.Op
		first [2]ID
		rest  string
	}
	seen := make(map[expression]ID, len(g.nodes))
	merged := g.substitute(func(n *node) (ID, bool) {
		if n.op.Custom { // its rule may have effects, as a hook's does
			return 0, false
		}
		e := expression{op: n.op, first: [2]ID{-1, -1}}
		if rest := n.in[copy(e.first[:], n.in):]; len(rest) > 0 || len(n.attrs) > 0 {
			e.rest = fmt.Sprint(rest, n.attrs)
		}
		earlier, found := seen[e]
		if !found {
			seen[e] = n.out
		}
		return earlier, found
	})
	return merged.dropDead()
}

// substitute returns the graph without the ops for which same names the value that can stand for their first result. It sees
// each op with its inputs substituted already.
func (g *Graph) substitute(same func(n *node) (ID, bool)) *Graph {
	names := make([]ID, len(g.values))
	for id := range names {
		names[id] = ID(id)
	}
	rename := func(ids []ID) []ID {
		if !slices.ContainsFunc(ids, func(id ID) bool { return names[id] != id }) {
			return ids
		}
		renamed := make([]ID, len(ids))
		for i, id := range ids {
			renamed[i] = names[id]
		}
		return renamed
	}
	nodes := make([]node, 0, len(g.nodes))
	for _, n := range g.nodes {
		n.in = rename(n.in)
		nodes = append(nodes, n)
		if other, found := same(&nodes[len(nodes)-1]); found {
			nodes = nodes[:len(nodes)-1]
			for i := range n.outputs {
				names[n.out+i] = other + i
			}
		}
	}
	return &Graph{Inputs: g.Inputs, Outputs: rename(g.Outputs), values: g.values, nodes: nodes}
}

// dropDead keeps the ops on which the outputs depend, and those that are run for effect.
func (g *Graph) dropDead() *Graph {
	used := make([]bool, len(g.values))
	for _, id := range g.Outputs {
		used[id] = true
	}
	dead := func(n node) bool { return !n.op.Checks && !slices.Contains(used[n.out:n.out+n.outputs], true) }
	for _, n := range slices.Backward(g.nodes) {
		if !dead(n) {
			for _, id := range n.in {
				used[id] = true
			}
		}
	}
	g.nodes = slices.DeleteFunc(g.nodes, dead)
	return g
}
