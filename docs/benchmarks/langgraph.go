// Package benchmarks runs LangGraph beside the benchmarks that compare Mimir with it.
package benchmarks

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// ReportBesideLangGraph reports Mimir's figure, LangGraph's for the same work, and their ratio. root is the path to
// the repository, and the arguments are the work and the model's URL, as langgraph.js takes them.
func ReportBesideLangGraph(b *testing.B, root string, figure float64, unit string, arguments ...string) {
	b.Helper()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(figure, unit+"/mimir")
	folder := filepath.Join(root, "docs", "benchmarks")
	if _, err := os.Stat(filepath.Join(folder, "node_modules")); err != nil {
		b.Log("LangGraph is SKIPPED: `make bench` installs it")
		return
	}
	arguments = slices.Concat([]string{filepath.Join(folder, "langgraph.js"), arguments[0], b.TempDir()}, arguments[1:])
	output, err := exec.CommandContext(b.Context(), "node", arguments...).Output() //nolint:gosec // our own script
	if err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	theirs, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	if err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(theirs, unit+"/langgraph")
	b.ReportMetric(theirs/figure, "times")
}
