// Package dot helps to write Graphviz's DOT language.
package dot

import (
	"strings"
	"unicode"
)

// In a label, Graphviz expands escapes such as \N, and HTML entities.
var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "&", "&amp;")

// Quote returns a DOT string that shows text as it is, with a replacement character for each that cannot be shown.
func Quote(text string) string {
	return `"` + strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, labelEscapes.Replace(text)) + `"`
}
