package data

import (
	"cmp"
	"strconv"
	"strings"
	"unicode"
)

// isMissing reports whether a cell among numbers says that there is none.
func isMissing(cell string) bool {
	if len(cell) > 4 || cell != "" && isDigit(cell[0]) {
		return false
	}
	switch strings.ToLower(cell) {
	case "", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none", `\n`:
		return true
	}
	return false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// looksNumeric reports whether a cell is meant as a number, even one that cannot be read, such as $12, 5% or a date.
// A column of those is then reported, and not taken for labels in silence.
func looksNumeric(cell string) bool {
	digits := false
	for _, r := range cell {
		switch {
		case unicode.IsDigit(r):
			digits = true
		case digits && (r == 'e' || r == 'E'):
		case unicode.IsLetter(r), r == '\'' && !digits:
			return false
		}
	}
	return digits
}

// A tally counts the cells of a column that are not missing.
type tally struct{ numbers, words int }

func (t *tally) add(cell string) {
	switch {
	case looksNumeric(cell):
		t.numbers++
	case !isMissing(cell):
		t.words++
	}
}

func (t tally) numeric() bool { return t.numbers > 0 && t.numbers >= t.words }

// parseNumber reads a finite number with the given decimal mark. Thousands may be set apart by the other mark, by spaces
// or by apostrophes, but only in threes.
func parseNumber(cell string, decimal byte) (float64, bool) {
	plain := true
	for _, c := range []byte(cell) {
		plain = plain && (isDigit(c) || c == '-' || c == '+' || c == 'e' || c == 'E' || c == '.' && decimal == '.')
	}
	if !plain {
		var room [40]byte
		cell = string(appendPlain(room[:0], cell, decimal))
	}
	x, err := strconv.ParseFloat(cell, 64)
	return x, err == nil
}

// appendPlain appends a number as Go spells it. It returns nil for much that is no number, and ParseFloat refuses the rest.
func appendPlain(dst []byte, cell string, decimal byte) []byte {
	var (
		whole  = true // still before the decimal mark and the exponent
		digits int    // since the start or the last gap
		gap    rune   // what sets thousands apart, once it has been met
	)
	for _, r := range cell {
		switch r {
		case '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
			digits++
		case '+', '-':
		case '−':
			r = '-'
		case rune(decimal), 'e', 'E':
			if whole && gap != 0 && digits != 3 {
				return nil
			}
			if whole = false; r == ',' {
				r = '.'
			}
		case '.', ',', ' ', '\u00a0', '\u2009', '\u202f', '\'', '’':
			first := gap == 0 && 1 <= digits && digits <= 3 && dst[len(dst)-digits] != '0'
			if !whole || !first && (r != gap || digits != 3) {
				return nil
			}
			gap, digits = r, 0
			continue
		default:
			return nil
		}
		dst = append(dst, byte(r))
	}
	if whole && gap != 0 && digits != 3 {
		return nil
	}
	return dst
}

// evidence counts the cells that are numbers with one decimal mark only.
type evidence struct{ points, commas int }

func (e *evidence) add(cell string) {
	if !strings.ContainsAny(cell, ".,") {
		return
	}
	_, point := parseNumber(cell, '.')
	_, comma := parseNumber(cell, ',')
	switch {
	case point && !comma:
		e.points++
	case comma && !point:
		e.commas++
	}
}

// survey finds what each column holds, and its decimal mark: the one that it was told, or else the one that the column's
// own cells show, or else the one that all the other numbers show.
func (t *Table) survey(told, separator byte) {
	const enough = 100 // cells, after which the rest need not be asked
	own := make([]evidence, len(t.fields))
	for _, r := range t.rows {
		for i, f := range t.fields {
			cell := r.cell(f.position)
			f.add(cell)
			if own[i].points+own[i].commas < enough {
				own[i].add(cell)
			}
		}
	}
	var all evidence
	for i, f := range t.fields {
		if f.numeric() {
			all = evidence{all.points + own[i].points, all.commas + own[i].commas}
		}
	}
	for i, f := range t.fields {
		if f.decimal = told; told == 0 {
			f.decimal, f.doubted = chooseMark(own[i], all, separator)
		}
	}
}

// chooseMark returns a column's decimal mark, and the marks that leave a cell such as 1.234 ambiguous all the same.
func chooseMark(own, all evidence, separator byte) (decimal byte, doubted string) {
	decimal = cmp.Or(own.majority(), all.majority(), '.')
	sure := decimal == all.majority() && (own.majority() != 0 || min(all.points, all.commas) == 0)
	if !sure {
		doubted = ","
	}
	// Between commas, a point is nearly always a decimal point.
	if separator == ',' && decimal == ',' || separator != ',' && !sure {
		doubted += "."
	}
	return decimal, doubted
}

// majority returns the mark that more cells show, or 0.
func (e evidence) majority() byte {
	switch {
	case e.points > e.commas:
		return '.'
	case e.commas > e.points:
		return ','
	}
	return 0
}

func (f *field) otherMark() byte { return '.' + ',' - f.decimal }

// number reads a cell of the column.
func (f *field) number(cell string) (x float64, ok, ambiguous bool) {
	x, ok = parseNumber(cell, f.decimal)
	if ok && strings.ContainsAny(cell, f.doubted) {
		_, ambiguous = parseNumber(cell, f.otherMark())
	}
	return x, ok, ambiguous
}
