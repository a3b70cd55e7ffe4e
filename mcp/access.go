package mcp

import (
	"context"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"mimir/mcp/peer"
)

// Access says who may use a port. Another account always needs the token.
type Access struct {
	Token string
	// TrustOwnUser means that programs run by the same user as Mimir need no token.
	TrustOwnUser bool
}

// isAuthorized reports whether a request may use the routes that need the token.
func (a Access) isAuthorized(r *http.Request) bool {
	return a.hasToken(r) || (a.TrustOwnUser && fromOwnUser(r))
}

// isAuthenticated reports whether a request may use any route at all.
func (a Access) isAuthenticated(r *http.Request) bool { return a.hasToken(r) || fromOwnUser(r) }

func (a Access) hasToken(r *http.Request) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	matches := subtle.ConstantTimeCompare([]byte(strings.TrimSpace(given)), []byte(a.Token)) == 1
	return a.Token != "" && strings.EqualFold(scheme, "Bearer") && matches
}

type ownUserKey struct{}

// withPeerLookup lets the requests of a connection ask whether it comes from Mimir's own user.
// The answer is looked up once, when it is first needed.
func withPeerLookup(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, ownUserKey{}, sync.OnceValue(func() bool {
		client, clientErr := netip.ParseAddrPort(conn.RemoteAddr().String())
		server, serverErr := netip.ParseAddrPort(conn.LocalAddr().String())
		return clientErr == nil && serverErr == nil && peer.IsOwnUser(ctx, client, server)
	}))
}

func fromOwnUser(r *http.Request) bool {
	isOwn, known := r.Context().Value(ownUserKey{}).(func() bool)
	return known && isOwn()
}

// requireAccess answers 401 to a request that is not allowed.
func requireAccess(allowed func(*http.Request) bool, next http.Handler) http.Handler {
	const advice = "send the header Authorization: Bearer TOKEN, with the token that `mimir-tui token` prints"
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !allowed(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, advice, http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// rejectWebPages refuses requests from web pages, even from a page whose host name resolves to this machine.
func rejectWebPages(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
		origin := r.Header.Get("Origin")
		switch {
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, host):
			http.Error(w, "the Host must be 127.0.0.1 or localhost", http.StatusForbidden)
		case origin != "" && !strings.EqualFold(origin, "http://"+r.Host):
			http.Error(w, "a request from another Origin is refused", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
