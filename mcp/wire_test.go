package mcp

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

func TestABadLineIsAnsweredAndTheNextIsRead(t *testing.T) {
	const next = `{"jsonrpc":"2.0","id":9,"method":"ping"}`
	padding := strings.Repeat("x", 200_000)
	for name, c := range map[string]struct {
		line, wantID string
		wantCode     int64
	}{
		"not JSON":           {`hello`, "null", jsonrpc.CodeParseError},
		"cut short":          {`{"id":"a","params":{`, `"a"`, jsonrpc.CodeParseError},
		"a batch":            {"[" + next + "]", "null", jsonrpc.CodeInvalidRequest},
		"too long, id first": {`{"id":1,"params":{"a":"` + padding + `"}}`, "1", jsonrpc.CodeInvalidRequest},
		"too long, id last":  {`{"params":{"id":5,"a":"` + padding + `"},"id":2}`, "2", jsonrpc.CodeInvalidRequest},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			w := newWire(io.NopCloser(strings.NewReader(c.line+"\n\n"+next+"\n")), &out, 1000)
			if _, err := w.Read(t.Context()); err != nil {
				t.Fatalf("got %v, want the next message", err)
			}
			var response errorResponse
			if err := json.Unmarshal([]byte(out.String()), &response); err != nil {
				t.Fatalf("got %q (%v), want one error response", out.String(), err)
			}
			if got := string(response.ID); got != c.wantID {
				t.Errorf("got the id %s, want %s", got, c.wantID)
			}
			if got := response.Error.Code; got != c.wantCode {
				t.Errorf("got the code %d, want %d", got, c.wantCode)
			}
		})
	}
}
