package mcp

import (
	"strings"
	"testing"

	"mimir/engine/op"
)

func TestASelectionIncludesAndExcludesByToolsetOrName(t *testing.T) {
	for _, c := range []struct {
		selection string
		unlisted  bool
		want      bool
	}{
		{selection: "", want: true},
		{selection: "memory", want: true},
		{selection: "mem_save", want: true},
		{selection: "graph", want: false},
		{selection: "-graph", want: true},
		{selection: "-memory", want: false},
		{selection: "memory -mem_save", want: false},
		{selection: "mem_save -memory", want: false},
		{selection: "", unlisted: true, want: false},
		{selection: "-graph", unlisted: true, want: false},
		{selection: "memory", unlisted: true, want: true},
	} {
		entry := &op.Entry{Info: op.Info{Name: "mem_save", Toolset: "memory", Unlisted: c.unlisted}}
		if got := isSelected(entry, strings.Fields(c.selection)); got != c.want {
			t.Errorf("%q, unlisted %v: got %v, want %v", c.selection, c.unlisted, got, c.want)
		}
	}
}
