package engine_test

import (
	"log/slog"
	"testing"

	"mimir/engine"
	"mimir/engine/op"
)

func BenchmarkOpen(b *testing.B) {
	config := engine.Config{DataDir: b.TempDir(), Log: slog.New(slog.DiscardHandler), Host: host{}, Passive: true}
	for b.Loop() {
		e, err := engine.Open(b.Context(), config)
		if err != nil {
			b.Fatal(err)
		}
		_ = e.Close()
	}
}

func TestEveryOperationHasASchema(t *testing.T) {
	registry := open(t, obedient).engine.Registry
	for _, entry := range append(registry.For(op.Operator), registry.Routes()...) {
		if entry.Route == nil && entry.Input().Type != "object" {
			t.Errorf("%s: got the input type %q, want object", entry.Name, entry.Input().Type)
		}
		if entry.Input().Properties == nil {
			t.Errorf("%s: got no input properties, want a map", entry.Name)
		}
	}
}
