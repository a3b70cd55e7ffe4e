package knowledge

import (
	"maps"
	"testing"
	"time"

	"mimir/store"
)

func TestATokenConfirmsOneActionOnce(t *testing.T) {
	var open tokens
	issued, err := previewOf(&open, "details", "delete", "a")
	if err != nil {
		t.Fatal(err)
	}
	steps := []struct {
		name, action, target string
		accepted             bool
	}{
		{name: "another target", action: "delete", target: "b"},
		{name: "another action", action: "clear", target: "a"},
		{name: "the previewed action", action: "delete", target: "a", accepted: true},
		{name: "a second use", action: "delete", target: "a"},
	}
	for _, step := range steps {
		err := open.redeem(confirmation{Confirm: true, Token: issued.Token}, step.action, step.target)
		if (err == nil) != step.accepted {
			t.Errorf("%s: got error %v, want accepted = %t", step.name, err, step.accepted)
		}
	}
}

func TestFilters(t *testing.T) {
	n := node{ID: "n1", Type: "todo", Properties: map[string]any{"type": "bug", "owner": map[string]any{"name": "Ada"}}}
	tests := []struct {
		key, value string
		want       bool
	}{
		{key: "id", value: "n1", want: true},
		{key: "type", value: "bug", want: true},
		{key: "type", value: "todo"},
		{key: "owner_name", value: "Ada", want: true},
		{key: "missing", value: ""},
	}
	for _, test := range tests {
		if got := n.has(map[string]any{test.key: test.value}); got != test.want {
			t.Errorf("%s = %q: got %t, want %t", test.key, test.value, got, test.want)
		}
	}
}

func TestAStatusSetsItsTimes(t *testing.T) {
	now := time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)
	for status, want := range map[string]map[string]any{
		pending:    {"started_at": nil, "completed_at": nil},
		inProgress: {"started_at": isoTime(now), "completed_at": nil},
		completed:  {"completed_at": isoTime(now)},
	} {
		got := map[string]any{"status": status}
		addStatusTimes(got, store.Record{}, now)
		delete(got, "status")
		if !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", status, got, want)
		}
	}
}
