package graph

import (
	"slices"
	"sync"
)

// A Program is a graph laid out to run on plain tensors. Any number of goroutines may run one.
type Program struct {
	graph  *Graph
	steps  []step
	flows  flows
	frames sync.Pool

	// A frame holds only the values that pass between steps. places gives each one's position there.
	places map[ID]int32
}

// A step is one op's kernel, or a fusion of several.
type step struct {
	nodes  []*node
	fusion *fusion
	in     []int32 // the places of its inputs
	out    []int32 // and of its results
	dead   []int32 // the places that nothing reads after it
}

// Compile lays out a simplified graph.
func Compile(g *Graph) *Program {
	p := &Program{places: map[ID]int32{}, flows: newFlows(g)}
	for _, id := range g.Inputs {
		p.place(id)
	}
	p.graph = g.substitute(func(n *node) (ID, bool) { return n.in[0], n.op.Passes })
	groups := p.graph.schedule()

	// A value that no other step reads never leaves its fusion.
	maker, escapes := make([]int32, len(g.values)), make([]bool, len(g.values))
	for _, id := range p.graph.Outputs {
		escapes[id] = true
	}
	for i, group := range groups {
		for _, n := range group {
			for _, id := range n.in {
				escapes[id] = escapes[id] || maker[id] != int32(i+1)
			}
			maker[n.out] = int32(i + 1)
		}
	}
	for _, group := range groups {
		p.addStep(group, escapes)
	}
	p.planFrees()
	return p
}

func (p *Program) place(id ID) int32 {
	at, known := p.places[id]
	if !known {
		at = int32(len(p.places))
		p.places[id] = at
	}
	return at
}

func (p *Program) addStep(group []*node, escapes []bool) {
	s := step{nodes: group}
	var in, out []ID
	if first := group[0]; p.graph.fusible(first) {
		s.fusion, in, out = fuse(p.graph, group, escapes)
	} else {
		in, out = first.in, first.results()
	}
	for _, id := range in {
		s.in = append(s.in, p.place(id))
	}
	for _, id := range out {
		s.out = append(s.out, p.place(id))
	}
	p.steps = append(p.steps, s)
}

// planFrees finds the step after which each value's buffer can serve another.
func (p *Program) planFrees() {
	needed := make([]bool, len(p.places)+len(p.graph.Outputs))
	for _, id := range p.graph.Outputs {
		needed[p.place(id)] = true
	}
	for id, at := range p.places {
		needed[at] = needed[at] || p.graph.values[id].constant != nil
	}
	for i := len(p.steps) - 1; i >= 0; i-- {
		s := &p.steps[i]
		for _, at := range slices.Concat(s.in, s.out) {
			if !needed[at] {
				s.dead, needed[at] = append(s.dead, at), true
			}
		}
	}
}

// fusible reports whether n is element-wise, and broadcasts nothing but single elements.
func (g *Graph) fusible(n *node) bool {
	size := g.values[n.out].shape.Size
	return n.op.Loops != nil && size > 0 && !slices.ContainsFunc(n.in, func(id ID) bool {
		return g.values[id].shape.Size != size && g.values[id].shape.Size != 1
	})
}

// schedule returns the ops in groups, in an order in which they can run. The fusible ops of one size gather in a group
// until some other op needs one of their results; every other op is a group by itself.
func (g *Graph) schedule() (groups [][]*node) {
	type gathering struct {
		nodes []*node
		size  int
	}
	var all []*gathering
	open, within := map[int]*gathering{}, make([]*gathering, len(g.values))
	emit := func(o *gathering) {
		if o != nil && open[o.size] == o {
			groups = append(groups, o.nodes)
			delete(open, o.size)
		}
	}
	for i := range g.nodes {
		n := &g.nodes[i]
		size, fusible := g.values[n.out].shape.Size, g.fusible(n)
		for _, id := range n.in {
			if o := within[id]; o != nil && !(fusible && o.size == size) {
				emit(o)
			}
		}
		if !fusible {
			groups = append(groups, []*node{n})
			continue
		}
		if open[size] == nil {
			open[size] = &gathering{size: size}
			all = append(all, open[size])
		}
		within[n.out] = open[size]
		open[size].nodes = append(open[size].nodes, n)
	}
	for _, o := range all {
		emit(o)
	}
	return groups
}
