package engine_test

import (
	"testing"

	"mimir/engine"
	"mimir/engine/api"
	"mimir/engine/op"
)

func FuzzSearchQueries(f *testing.F) {
	for _, query := range []string{
		`"pool AND NOT (size*`,
		"what's the pool's size? '; --",
		"接続 プール café fooBar_baz.go",
		"%_\\\x00\xff",
	} {
		f.Add(query, true)
	}
	caller := openQuietly(f, engine.Config{}).Registry.As(op.Origin{Role: op.Operator})
	if _, err := api.SaveNote.Call(f.Context(), caller, api.Draft{
		Title:   "Pool size",
		Content: "接続プール fooBar_baz.go is capped at 20.",
		Project: "p",
	}); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, query string, everyWord bool) {
		found, err := api.SearchMemory.Call(t.Context(), caller, api.Search{Query: query, EveryWord: everyWord})
		if err != nil {
			wantCode(t, "the search", err, op.CodeTooLarge)
		}
		wantAtMost(t, "hits", len(found.Hits), 1)
	})
}
