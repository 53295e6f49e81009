package data

import (
	"bytes"
	"fmt"
	"slices"
	"unicode"
)

const (
	maxRow     = 64 << 20 // bytes in a row, and so in a field
	maxColumns = 1 << 20
	sampleSize = 1000 // rows from which the layout of a file is found
)

// A record is a row of a file that is not empty. Its cells share one string, which costs four bytes a cell.
type record struct {
	line int
	text string
	ends []uint32
}

// cell returns a cell without quotes and stray spaces, or "" past the record's end.
func (r *record) cell(i int) string {
	switch {
	case i >= len(r.ends):
		return ""
	case i == 0:
		return r.text[:r.ends[0]]
	}
	return r.text[r.ends[i-1]:r.ends[i]]
}

// reach returns the number of cells up to the last that is not empty.
func (r *record) reach() int {
	last, _ := slices.BinarySearch(r.ends, uint32(len(r.text)))
	return last + 1
}

// filled returns the number of cells that are not empty.
func (r *record) filled() (n int) {
	for i := range r.ends {
		if r.cell(i) != "" {
			n++
		}
	}
	return n
}

// A scanner cuts text into records. encoding/csv will not serve: it knows no line that ends in a bare carriage return,
// and it either refuses a space beside a quote or lets an unclosed quote swallow the rest of the file.
type scanner struct {
	text      []byte // what is left
	line      int
	separator byte
}

// cutLine returns the first line of text, and what follows its ending.
func cutLine(text []byte) (line, rest []byte, ended bool) {
	end := bytes.IndexAny(text, "\r\n")
	if end < 0 {
		return text, nil, false
	}
	return text[:end], bytes.TrimPrefix(bytes.TrimPrefix(text[end:], []byte("\r")), []byte("\n")), true
}

func (s *scanner) skipLines(n int) {
	for ; n > 0 && len(s.text) > 0; n-- {
		_, s.text, _ = cutLine(s.text)
		s.line++
	}
}

// readSeparatorLine heeds a first line such as "sep=;", which is meant for Excel.
func (s *scanner) readSeparatorLine() {
	line, _, _ := cutLine(s.text)
	if said, ok := bytes.CutPrefix(bytes.Trim(line, `"`), []byte("sep=")); ok && len(said) == 1 {
		s.skipLines(1)
		if s.separator == 0 {
			s.separator = said[0]
		}
	}
}

// records returns up to limit records. With an error, it returns those that came before.
func (s scanner) records(limit int) (records []record, err error) {
	var text []byte
	var ends []uint32
	for len(s.text) > 0 && len(records) < limit {
		line, before := s.line, len(s.text)
		text, ends = text[:0], ends[:0]
		for more := true; more; more = s.nextField() {
			if text, err = s.appendField(text, line); err != nil {
				return records, err
			}
			if ends = append(ends, uint32(len(text))); len(ends) > maxColumns {
				return records, fmt.Errorf("line %d is past the limit of %d columns", line, maxColumns)
			}
			if before-len(s.text) > maxRow {
				return records, errLongRow(line)
			}
		}
		if len(text) > 0 {
			records = append(records, record{line, string(text), slices.Clone(ends)})
		}
	}
	return records, nil
}

func errLongRow(line int) error {
	return fmt.Errorf("line %d begins a row that is past the limit of %d bytes", line, maxRow)
}

// nextField steps over what ended a field, and reports whether the row has another.
func (s *scanner) nextField() bool {
	if s.separator == ' ' {
		if s.text = bytes.TrimLeft(s.text, " "); s.fieldLength(s.text) > 0 {
			return true
		}
	}
	if len(s.text) > 0 && s.text[0] == s.separator {
		s.text = s.text[1:]
		return true
	}
	s.skipLines(1)
	return false
}

// fieldLength returns the number of bytes before the next separator or line ending.
func (s *scanner) fieldLength(text []byte) int {
	for i, c := range text {
		if c == s.separator || c == '\n' || c == '\r' {
			return i
		}
	}
	return len(text)
}

// appendField consumes a field of the row that began on rowLine, and appends its content to dst.
func (s *scanner) appendField(dst []byte, rowLine int) ([]byte, error) {
	if s.separator == ' ' {
		s.text = bytes.TrimLeft(s.text, " ")
	}
	end := s.fieldLength(s.text)
	content := trim(s.text[:end])
	if len(content) > 0 && content[0] == '"' {
		open := bytes.IndexByte(s.text, '"') + 1
		length := quotedLength(s.text[open:])
		if length < 0 {
			return nil, fmt.Errorf("line %d opens a quote that is never closed; the file may be cut off", s.line)
		}
		switch after := s.text[open+length+1:]; {
		case len(trim(after[:s.fieldLength(after)])) == 0:
			if length > maxRow { // before it is copied
				return nil, errLongRow(rowLine)
			}
			end = len(s.text) - len(after) + s.fieldLength(after)
			content = s.unquote(s.text[open:][:length])
		case open+length >= end: // otherwise the quotes are part of the text, as in: "Iris" data
			return nil, fmt.Errorf("line %d opens a quote that does not close at the end of a field; "+
				`write a quote within quotes as ""`, s.line)
		}
	}
	s.text = s.text[end:]
	return append(dst, content...), nil
}

// quotedLength returns the position of the first quote that is not doubled, or -1.
func quotedLength(text []byte) int {
	for at := 0; ; at += 2 {
		i := bytes.IndexByte(text[at:], '"')
		if i < 0 {
			return -1
		}
		if at += i; at+1 == len(text) || text[at+1] != '"' {
			return at
		}
	}
}

// unquote returns the content that stood within quotes, and counts its lines.
func (s *scanner) unquote(quoted []byte) []byte {
	if bytes.ContainsAny(quoted, "\"\r\n") {
		for _, pair := range [][2]string{{`""`, `"`}, {"\r\n", "\n"}, {"\r", "\n"}} {
			if old := []byte(pair[0]); bytes.Contains(quoted, old) { // ReplaceAll copies even if there is none
				quoted = bytes.ReplaceAll(quoted, old, []byte(pair[1]))
			}
		}
		s.line += bytes.Count(quoted, []byte("\n"))
	}
	return trim(quoted)
}

// trim takes off spaces, and what exports leave unseen: NUL, the old mark for the end of a file, and byte-order marks.
func trim(field []byte) []byte {
	plain := func(c byte) bool { return ' ' < c && c < unicode.MaxASCII }
	if len(field) == 0 || plain(field[0]) && plain(field[len(field)-1]) {
		return field
	}
	return bytes.TrimFunc(field, func(r rune) bool { return unicode.IsSpace(r) || r == 0 || r == 0x1a || r == 0xfeff })
}
