package textual

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns a clause that offers the known name closest to a mistyped name, or "" if no name is close.
func Suggest(typed string, known []string) string {
	maxEdits := min((len(typed)+1)/3, 3)
	closest := ""
	distanceToBeat := maxEdits + 1
	for _, name := range known {
		if name == typed || len(typed) > len(name)+distanceToBeat {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name))
		if distance < distanceToBeat {
			closest = name
			distanceToBeat = distance
		}
	}
	if closest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", closest)
}
