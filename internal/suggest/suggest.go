// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the first of the names that is fewest edits away from word, ignoring case. It
// returns "" if that takes more than maxEdits.
func Nearest(word string, names []string, maxEdits int) string {
	nearest := ""
	for _, name := range names {
		if edits := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name)); edits <= maxEdits {
			nearest, maxEdits = name, edits-1
		}
	}
	return nearest
}
