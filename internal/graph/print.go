package graph

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gradtape/gradtape/internal/dot"
	"github.com/gradtape/gradtape/internal/engine"
)

// A Listing is a graph's ops in the order in which they run. Those in one group are fused.
type Listing struct {
	graph  *Graph
	groups [][]*node
}

// Listing lists the graph as it was recorded.
func (g *Graph) Listing() Listing {
	l := Listing{graph: g}
	for i := range g.nodes {
		l.groups = append(l.groups, []*node{&g.nodes[i]})
	}
	return l
}

// Listing lists the program's steps.
func (p *Program) Listing() Listing {
	l := Listing{graph: p.graph}
	for _, s := range p.steps {
		l.groups = append(l.groups, s.nodes)
	}
	return l
}

// Ops returns the number of ops.
func (l Listing) Ops() int { return len(l.graph.nodes) }

func (l Listing) name(id ID) string {
	switch v := l.graph.values[id]; {
	case v.constant == nil:
		return fmt.Sprint("%", id)
	case len(v.shape.Dims) == 0:
		return fmt.Sprint(engine.Tensor(v.constant))
	default:
		return fmt.Sprint("constant ", v)
	}
}

func join[T any](items []T, separator string, word func(T) string) string {
	words := make([]string, len(items))
	for i, item := range items {
		words[i] = word(item)
	}
	return strings.Join(words, separator)
}

func (l Listing) declare(id ID) string { return fmt.Sprintf("%s: %v", l.name(id), l.graph.values[id]) }

func (n *node) results() (ids []ID) {
	for i := range n.outputs {
		ids = append(ids, n.out+i)
	}
	return ids
}

func (n *node) attrWords() (words []string) {
	for _, a := range n.attrs {
		words = append(words, a.String())
	}
	return words
}

// Text returns a line for each op.
func (l Listing) Text() string {
	var b strings.Builder
	fmt.Fprintf(&b, "inputs %s\n", join(l.graph.Inputs, ", ", l.declare))
	for _, group := range l.groups {
		indent := ""
		if len(group) > 1 {
			b.WriteString("fused:\n")
			indent = "  "
		}
		for _, n := range group {
			args := append([]string{join(n.in, ", ", l.name)}, n.attrWords()...)
			fmt.Fprintf(&b, "%s%s = %s(%s)\n", indent, join(n.results(), ", ", l.declare), n.op.Name, strings.Join(args, ", "))
		}
	}
	fmt.Fprintf(&b, "return %s", join(l.graph.Outputs, ", ", l.name))
	return b.String()
}

// DOT returns the graph in Graphviz's language, with a box around each fusion.
func (l Listing) DOT() string {
	var b strings.Builder
	b.WriteString("digraph trace {\n\tnode [fontname=Helvetica, fontsize=11];\n\tedge [fontname=Helvetica, fontsize=9];\n")
	makers := map[ID]string{}
	for i, id := range l.graph.Inputs {
		makers[id] = fmt.Sprint("input", i)
		fmt.Fprintf(&b, "\t%s [style=filled, fillcolor=lightblue, label=\"input %d\"];\n", makers[id], i)
	}
	for i, group := range l.groups {
		if len(group) > 1 {
			fmt.Fprintf(&b, "\tsubgraph cluster%d { style=dashed; %s; }\n", i, join(group, "; ", (*node).dotName))
		}
		for _, n := range group {
			label := strings.Join(append([]string{n.op.Name}, n.attrWords()...), "\n")
			fmt.Fprintf(&b, "\t%s [shape=box, style=rounded, label=%s];\n", n.dotName(), dot.Quote(label))
			for _, id := range n.results() {
				makers[id] = n.dotName()
			}
		}
	}
	edge := func(id ID, to string, position int) {
		from, made := makers[id]
		label := fmt.Sprint(" ", l.graph.values[id])
		if !made {
			from, label = fmt.Sprintf("%s_%d", to, position), ""
			fmt.Fprintf(&b, "\t%s [shape=plain, fontcolor=gray45, label=%s];\n", from, dot.Quote(l.name(id)))
		}
		fmt.Fprintf(&b, "\t%s -> %s [label=%s];\n", from, to, dot.Quote(label))
	}
	for _, n := range slices.Concat(l.groups...) {
		for i, id := range n.in {
			edge(id, n.dotName(), i)
		}
	}
	for i, id := range l.graph.Outputs {
		fmt.Fprintf(&b, "\toutput%d [label=\"output %[1]d\"];\n", i)
		edge(id, fmt.Sprint("output", i), 0)
	}
	return b.String() + "}\n"
}

func (n *node) dotName() string { return fmt.Sprint("op", n.out) }
