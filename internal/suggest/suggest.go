// Package suggest finds the name that a person meant: one that is spelt another way, or misspelt.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "")

// Fold makes user_id, User-ID and UserId equal. Fields fill the columns whose names fold to the same.
func Fold(name string) string { return separators.Replace(strings.ToLower(name)) }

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
