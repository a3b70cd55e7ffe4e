package rest

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"mimir/engine/op"
)

type echoed struct {
	Name   string `json:"name,omitempty"`
	Limit  int    `json:"limit,omitempty"`
	All    bool   `json:"all,omitempty"`
	Folder string `json:"folder,omitempty"`
}

// post sends a request with a folder header to a route that echoes its arguments and its caller's folder.
func post(t *testing.T, route op.Route, set RouteSet, target, body string) *httptest.ResponseRecorder {
	t.Helper()
	route.Pattern = "POST /echo/{name...}"
	registry := op.NewRegistry(slog.New(slog.DiscardHandler))
	echo := op.Op[echoed, echoed]{Name: "echo", Role: op.Agent, Route: &route}
	op.Handle(registry, echo, func(_ context.Context, from op.Origin, in echoed) (echoed, error) {
		in.Folder = from.Folder
		return in, nil
	})
	hasToken := func(*http.Request) bool { return false }
	record := func(op.Origin, string) func(error) { return func(error) {} }

	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/echo/"+target, strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set(folderHeader, "/a%20b")
	response := httptest.NewRecorder()
	Handler(registry, set, hasToken, record).ServeHTTP(response, request)
	return response
}

func TestARequestBecomesArgumentsAndAnOrigin(t *testing.T) {
	for name, c := range map[string]struct {
		route              op.Route
		set                RouteSet
		target, body, want string
		wantStatus         int
	}{
		"query over body":     {target: "?limit=2", body: `{"limit":1}`, wantStatus: 200, want: `"limit":2`},
		"path over query":     {target: "path?name=query", wantStatus: 200, want: `"name":"path"`},
		"an empty number":     {target: "?limit=", body: `{"limit":1}`, wantStatus: 200, want: `"limit":1`},
		"a bad number":        {target: "?limit=x", wantStatus: 400, want: "limit must be a whole number"},
		"a bad boolean":       {target: "?all=x", wantStatus: 400, want: "all must be true or false"},
		"a list as the body":  {body: "[]", wantStatus: 400, want: "must be a JSON object"},
		"a broken body":       {body: "{", wantStatus: 400, want: "not valid JSON"},
		"a lenient route":     {route: op.Route{Lenient: true}, body: "{", wantStatus: 200, want: `"folder":"/a b"`},
		"a guarded route":     {route: op.Route{Guarded: true}, set: GuardedRoutes, wantStatus: 200, want: "{}"},
		"not in the same set": {route: op.Route{Guarded: true}, wantStatus: 404, want: "not found"},
	} {
		response := post(t, c.route, c.set, c.target, c.body)
		if response.Code != c.wantStatus {
			t.Errorf("%s: got the status %d, want %d", name, response.Code, c.wantStatus)
		}
		if got := response.Body.String(); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want it to contain %q", name, got, c.want)
		}
	}
}
