package main

import (
	"strings"
	"testing"

	"mimir/engine/modeltest"
)

func TestDoctorProbesTheModelOnlyWhenAsked(t *testing.T) {
	u := newUser(t, modeltest.Play(modeltest.Say(`{"city": "Paris"}`)))
	u.run("doctor")
	if got := len(u.model.Calls()); got != 0 {
		t.Errorf("without --probe: got %d model calls, want none", got)
	}
	probed := u.run("doctor", "--probe")
	if !strings.Contains(probed.stderr, "Making five small calls") {
		t.Errorf("got %q, want a notice of the calls", probed.stderr)
	}
	for _, want := range []string{"✓  Streaming", "✓  JSON", "✓  Schema", "✗  Tool call"} {
		if !strings.Contains(probed.stdout, want) {
			t.Errorf("got %s, want %q", probed.stdout, want)
		}
	}
}
