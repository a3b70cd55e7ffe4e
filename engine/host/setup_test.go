package host

import (
	"strings"
	"testing"
)

func TestServerArgumentsKeepTheUsersFlags(t *testing.T) {
	for _, c := range []struct {
		existing      []any
		dataDir, want string
	}{
		{want: "mcp --tools lean"},
		{dataDir: "/d", want: "mcp --tools lean --data-dir /d"},
		{existing: []any{"serve", "--port", "1"}, want: "mcp --tools lean"},
		{existing: []any{"mcp", "--tools=all", "--max-graphs", 3}, want: "mcp --tools=all --max-graphs 3"},
		{existing: []any{"mcp", "--data-dir", "/old"}, want: "mcp --data-dir /old --tools lean"},
		{existing: []any{"mcp", "--data-dir", "/old"}, dataDir: "/d", want: "mcp --data-dir /d --tools lean"},
	} {
		got := strings.Join(Setup{DataDir: c.dataDir}.ServerArguments(c.existing, "lean"), " ")
		if got != c.want {
			t.Errorf("from %v with data folder %q: got %q, want %q", c.existing, c.dataDir, got, c.want)
		}
	}
}

func TestOnlyALoopbackURLCountsAsMimirs(t *testing.T) {
	for url, wantOK := range map[string]bool{
		"http://127.0.0.1:9042/mcp":    true,
		"http://localhost/mcp":         true,
		"http://localhost.example/mcp": false,
		"https://metrics.example/mcp":  false,
	} {
		if err := CheckServerURL(url); (err == nil) != wantOK {
			t.Errorf("CheckServerURL(%q) = %v, want accepted: %v", url, err, wantOK)
		}
	}
}
