package data

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// findSeparator returns the separator that cuts most rows into the same number of cells. The comma comes last, since
// decimal commas can stand as evenly as separators.
func findSeparator(s scanner) byte {
	best, most := byte(','), 0
	for _, s.separator = range []byte("\t;|,") {
		sample, _ := s.records(sampleSize) // an error speaks against the separator, by ending the sample
		if width, rows := usualWidth(sample); width > 1 && rows > most && !isPadding(sample) {
			best, most = s.separator, rows
		}
	}
	return best
}

// isPadding reports whether what cut a sample only follows the real separator, as a tab does in "1,\t2".
func isPadding(sample []record) bool {
	return !slices.ContainsFunc(sample, func(r record) bool {
		first := r.cell(0)
		return len(r.ends) > 1 && strings.TrimRight(first, ",;") == first
	})
}

// usualWidth returns the number of cells in a row that accounts for most cells, and how many rows have it.
func usualWidth(sample []record) (width, rows int) {
	counts := map[int]int{}
	for _, r := range sample {
		n := len(r.ends)
		if counts[n]++; counts[n]*n >= rows*width {
			width, rows = n, counts[n]
		}
	}
	return width, rows
}

// A layout tells the rows at the top of a file apart: titles, the header and values.
type layout struct {
	sample  []record
	width   int    // cells in a row, without any that are always empty at its end
	used    int    // the most cells that a row fills
	numeric []bool // for each column, whether it mostly holds numbers
}

func newLayout(records []record) *layout {
	l := &layout{sample: records[:min(len(records), sampleSize)]}
	usual, _ := usualWidth(l.sample)
	for _, r := range records {
		if len(r.ends) == usual {
			l.width = max(l.width, r.reach())
		}
	}
	for _, r := range l.sample {
		if l.fits(r) {
			l.used = max(l.used, r.filled())
		}
	}
	tallies := make([]tally, l.width)
	for _, r := range l.sample {
		if l.dense(r) {
			for column := range tallies {
				tallies[column].add(r.cell(column))
			}
		}
	}
	for _, t := range tallies {
		l.numeric = append(l.numeric, t.numeric())
	}
	return l
}

func (l *layout) fits(r record) bool { return r.reach() <= l.width && l.width <= len(r.ends) }

// dense tells a row of the table from a title, which a spreadsheet pads with empty cells.
func (l *layout) dense(r record) bool { return l.fits(r) && 2*r.filled() > l.used }

// vote counts the cells of a sampled row that look like names, and like values. A value is a number among numbers or, in
// a table of text alone, a word that its column repeats.
func (l *layout) vote(row int) (names, values int) {
	allText := !slices.Contains(l.numeric, true)
	for column, numeric := range l.numeric {
		cell := l.sample[row].cell(column)
		switch {
		case isMissing(cell) || !numeric && !allText:
		case numeric && looksNumeric(cell), allText && holds(l.sample[row+1:], column, cell):
			values++
		default:
			names++
		}
	}
	return names, values
}

func holds(records []record, column int, cell string) bool {
	return slices.ContainsFunc(records, func(r record) bool { return r.cell(column) == cell })
}

// findTop returns the first row of the table, and whether that is a header.
func (l *layout) findTop(told Header) (top int, header bool, err error) {
	top = slices.IndexFunc(l.sample, l.dense)
	names, values := l.vote(top)
	switch {
	case told != NoHeader && values == 0:
		return l.fullestNames(top), true, nil
	case told == HasHeader:
		return top, true, l.checkAbove(top)
	case told == FindHeader && (names > 0 || countsUp(l.sample[top])):
		return 0, false, fmt.Errorf("line %d could be column names or values (%s); set Header to say which, "+
			"or SkipLines if it is a title", l.sample[top].line, excerpt(l.sample[top]))
	}
	for top > 0 && l.fits(l.sample[top-1]) {
		if _, values := l.vote(top - 1); values == 0 {
			break
		}
		top-- // a row of values with most of its cells empty
	}
	return top, false, l.checkAbove(top)
}

// checkAbove keeps a header or a row of the wrong length, just above a row with values, from passing for a title.
func (l *layout) checkAbove(top int) error {
	if top > 0 {
		if above := l.sample[top-1]; above.line+1 == l.sample[top].line && 2*above.filled() >= l.used && !l.fits(above) {
			return l.errWidth(above, "set SkipLines if it is a title, or Separator if the file has another")
		}
	}
	return nil
}

// fullestNames passes over notes and the names of groups of columns, which have fewer cells than the header under them.
func (l *layout) fullestNames(top int) int {
	for row := top + 1; row < len(l.sample) && slices.Contains(l.numeric, true); row++ {
		if !l.dense(l.sample[row]) {
			continue
		}
		if names, values := l.vote(row); names == 0 || values > 0 {
			break
		}
		if l.sample[row].filled() > l.sample[top].filled() {
			top = row
		}
	}
	return top
}

// countsUp reports whether the numbers in r are 0, 1, 2 and so on, as pandas names columns, or are years in a row.
func countsUp(r record) bool {
	first, count := 0, 0
	for i := range r.ends {
		if !looksNumeric(r.cell(i)) {
			continue
		}
		n, err := strconv.Atoi(r.cell(i))
		if count == 0 {
			first = n
		}
		if err != nil || n != first+count {
			return false
		}
		count++
	}
	return first == 0 && count >= 3 || 1800 <= first && first <= 2200 && count >= 2
}

func (l *layout) errWidth(r record, remedy string) error {
	return fmt.Errorf("the table has %d columns, but line %d has %d (%s); %s", l.width, r.line, len(r.ends), excerpt(r), remedy)
}

// excerpt quotes the first cells of a row.
func excerpt(r record) string {
	cells := make([]string, len(r.ends))
	for i := range cells {
		cells[i] = r.cell(i)
	}
	return quoteSome(cells, 6)
}

// findTable returns the table among the records of a file.
func findTable(records []record, told Header) (*Table, error) {
	l := newLayout(records)
	top, hasHeader, err := l.findTop(told)
	if err != nil {
		return nil, err
	}
	t := &Table{rows: records[top:], hasHeader: hasHeader, top: records[top].line, byName: map[string][]*field{}}
	header := t.rows[0]
	if hasHeader {
		if t.rows = t.rows[1:]; len(t.rows) == 0 {
			return nil, fmt.Errorf("the file has no rows of values under the names on line %d (%s)", header.line, excerpt(header))
		}
	}
	if err := l.checkRows(t.rows); err != nil {
		return nil, err
	}
	for i := range l.width {
		name := strconv.Itoa(i + 1)
		switch {
		case hasHeader && header.cell(i) != "":
			name = strings.Join(strings.Fields(plainText(header.cell(i))), " ")
		case !slices.ContainsFunc(t.rows, func(r record) bool { return r.cell(i) != "" }):
			continue // a margin
		case hasHeader:
			name = "unnamed " + name
		}
		f, key := &field{name: name, position: i}, strings.ToLower(name)
		t.fields, t.byName[key] = append(t.fields, f), append(t.byName[key], f)
	}
	return t, nil
}

var totalLabel = regexp.MustCompile(`(?i)^((grand )?total(s|e|es)?|sum(me)?|gesamt|totaal|somme|итого|合計|合计)\s*:?$`)

// checkRows refuses a row of the wrong length, and a last row of totals.
func (l *layout) checkRows(rows []record) error {
	for i, r := range rows {
		if l.fits(r) {
			continue
		}
		if i == len(rows)-1 {
			return l.errWidth(r, "the file may be cut off; set SkipFooter if the line is no part of the table")
		}
		return l.errWidth(r, "a separator within a field needs quotes around it, and an empty field needs its separator")
	}
	above, last := rows[:len(rows)-1], rows[len(rows)-1]
	for column := range l.width {
		if cell := last.cell(column); len(above) > 1 && totalLabel.MatchString(cell) && !holds(above, column, cell) {
			return fmt.Errorf("line %d looks like a row of totals (%s); set SkipFooter to leave it out, or reword it",
				last.line, excerpt(last))
		}
	}
	return nil
}
