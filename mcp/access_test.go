package mcp

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestWhoMayUseAPort(t *testing.T) {
	strict := Access{Token: "secret"}
	trusting := Access{Token: "secret", TrustOwnUser: true}
	for name, c := range map[string]struct {
		access                            Access
		header                            string
		isOwnUser                         bool
		wantAuthenticated, wantAuthorized bool
	}{
		"the token":            {access: strict, header: "bearer secret", wantAuthenticated: true, wantAuthorized: true},
		"a wrong token":        {access: strict, header: "Bearer other"},
		"another scheme":       {access: strict, header: "Basic secret"},
		"an empty token":       {header: "Bearer "},
		"the own user":         {access: strict, isOwnUser: true, wantAuthenticated: true},
		"the trusted own user": {access: trusting, isOwnUser: true, wantAuthenticated: true, wantAuthorized: true},
		"another user":         {access: trusting},
	} {
		ctx := context.WithValue(t.Context(), ownUserKey{}, func() bool { return c.isOwnUser })
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
		request.Header.Set("Authorization", c.header)
		if got := c.access.isAuthenticated(request); got != c.wantAuthenticated {
			t.Errorf("%s: got authenticated %v, want %v", name, got, c.wantAuthenticated)
		}
		if got := c.access.isAuthorized(request); got != c.wantAuthorized {
			t.Errorf("%s: got authorized %v, want %v", name, got, c.wantAuthorized)
		}
	}
}

func TestRequestsFromWebPagesAreRejected(t *testing.T) {
	handler := rejectWebPages(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for _, c := range []struct {
		host, origin string
		want         int
	}{
		{host: "127.0.0.1:80", want: http.StatusOK},
		{host: "[::1]:80", want: http.StatusOK},
		{host: "LOCALHOST:80", origin: "http://localhost:80", want: http.StatusOK},
		{host: "page.example:80", want: http.StatusForbidden},
		{host: "localhost:80", origin: "http://page.example", want: http.StatusForbidden},
		{host: "localhost:80", origin: "http://localhost:81", want: http.StatusForbidden},
	} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.Host = c.host
		request.Header.Set("Origin", c.origin)
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		if response.Code != c.want {
			t.Errorf("Host %q, Origin %q: got %d, want %d", c.host, c.origin, response.Code, c.want)
		}
	}
}
