package graph

import (
	_ "embed" // for the starter
	"strings"
)

//go:embed starter.yaml
var starter string

// Starter returns a small spec, with comments that say how to go on.
func Starter(name string) string { return strings.ReplaceAll(starter, "NAME", name) }
