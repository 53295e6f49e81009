package tape

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/gradtape/gradtape/internal/dot"
	"github.com/gradtape/gradtape/tensor"
)

// WriteDOT draws the tape in Graphviz's DOT language. Ops are boxes, watched tensors are blue ellipses, and constants are
// grey. An edge carries its tensor's dtype and shape, and is bold if the op keeps that input for its rule.
//
// The names, which may be nil, label tensors, and may hold any text. It is an error if one's tensor is not on the tape.
func (t *Tape) WriteDOT(w io.Writer, names map[string]*tensor.Tensor) error {
	d := drawing{names: map[int][]string{}, makers: map[int]string{}}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		id := t.ID(names[name])
		if id == constant {
			return fmt.Errorf("tape: the tensor named %q is not on the tape; draw a tape before it closes", name)
		}
		d.names[id] = append(d.names[id], name)
	}
	d.WriteString("digraph tape {\n\tnode [fontname=Helvetica, fontsize=11];\n\tedge [fontname=Helvetica, fontsize=9];\n")
	for i, r := range slices.Collect(t.Records()) {
		d.op(fmt.Sprint("op", i), r)
	}
	for _, id := range slices.Sorted(maps.Keys(d.names)) {
		d.maker(id) // a source that nothing uses
	}
	d.WriteString("}\n")
	_, err := io.WriteString(w, d.String())
	return err
}

type drawing struct {
	strings.Builder
	names  map[int][]string // of tensors, by number
	makers map[int]string   // the node from which each tensor comes
}

func (d *drawing) op(node string, r Record) {
	lines := []string{r.Op}
	for _, a := range r.Attrs {
		lines = append(lines, a.String())
	}
	d.node(node, "shape=box, style=rounded", lines...)
	for i, x := range r.Inputs {
		if x.ID != constant {
			d.edge(d.maker(x.ID), node, x, x.Kept)
			continue
		}
		from := fmt.Sprintf("%s_%d", node, i)
		d.node(from, "shape=plain, fontcolor=gray45", "constant")
		d.edge(from, node, x, x.Kept)
	}
	for _, y := range r.Outputs {
		if y.ID == constant {
			continue
		}
		d.makers[y.ID] = node
		if y.Uses == 0 || d.names[y.ID] != nil {
			d.edge(node, d.tensor(y.ID, "shape=ellipse"), y, false)
		}
	}
}

// maker returns the node from which a tensor comes. One that no op has made is a source, and is drawn now.
func (d *drawing) maker(id int) string {
	if node, drawn := d.makers[id]; drawn {
		return node
	}
	return d.tensor(id, "style=filled, fillcolor=lightblue")
}

func (d *drawing) tensor(id int, style string) string {
	lines := d.names[id]
	if lines == nil {
		lines = []string{fmt.Sprint("#", id)}
	}
	d.makers[id] = fmt.Sprint("t", id)
	d.node(d.makers[id], style, lines...)
	return d.makers[id]
}

func (d *drawing) node(node, style string, lines ...string) {
	fmt.Fprintf(d, "\t%s [%s, label=%s];\n", node, style, dot.Quote(strings.Join(lines, "\n")))
}

func (d *drawing) edge(from, to string, x Node, bold bool) {
	style := "solid"
	if bold {
		style = "bold"
	}
	fmt.Fprintf(d, "\t%s -> %s [style=%s, label=%s];\n", from, to, style, dot.Quote(fmt.Sprintf(" %v %v", x.DType, x.Shape)))
}
