package memory

import (
	"testing"
	"time"

	"mimir/engine/internal/memory/embedding"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/op"
	"mimir/store"
)

func TestALabelIsResolvedByTheClientsFolder(t *testing.T) {
	s, err := store.Open(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	m := New(Options{Store: s, Feed: &op.Feed{}, Embedder: &embedding.Embedder{}, Filter: &secret.Filter{}})

	shopFolder := t.TempDir()
	blogFolder := t.TempDir()
	for _, session := range []store.Session{
		{ID: "1", Label: "api", Project: "shop", Directory: shopFolder},
		{ID: "2", Label: "api", Project: "blog", Directory: blogFolder},
		{ID: "3", Label: "web", Project: "shop", Directory: shopFolder},
	} {
		session.StartedAt = time.Now()
		session.SeenAt = session.StartedAt
		if err := s.Write(t.Context(), func(tx *store.Tx) error { return tx.PutSession(session) }); err != nil {
			t.Fatal(err)
		}
	}

	for _, c := range []struct {
		name, label, folder, want string
		wantRefused               bool
	}{
		{name: "an unknown label", label: " new ", want: "new"},
		{name: "one project", label: "web", folder: blogFolder, want: "shop"},
		{name: "the first of two", label: "api", folder: shopFolder, want: "shop"},
		{name: "the second of two", label: "api", folder: blogFolder, want: "blog"},
		{name: "neither of two", label: "api", folder: t.TempDir(), wantRefused: true},
	} {
		got, err := m.Labelled(t.Context(), op.Origin{FindFolder: func() string { return c.folder }}, c.label)
		if refused := err != nil; refused != c.wantRefused {
			t.Errorf("%s: got the error %v, want an error: %v", c.name, err, c.wantRefused)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
