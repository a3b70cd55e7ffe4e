package textual

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest returns a clause that offers the known name nearest to a mistyped
// one, or nothing when none is near.
func Suggest(typed string, known []string) string {
	nearest, least := "", min((len(typed)+1)/3, 3)+1
	for _, name := range known {
		if name == typed || len(typed) > len(name)+least {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name)); distance < least {
			nearest, least = name, distance
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", nearest)
}
