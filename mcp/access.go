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
	// TrustOwnUser lets the programs of Mimir's own user do without the token.
	TrustOwnUser bool
}

// granted reports whether a request may do what needs the token.
func (a Access) granted(r *http.Request) bool {
	return a.hasToken(r) || a.TrustOwnUser && fromOwnUser(r)
}

// admitted reports whether a request may do anything at all.
func (a Access) admitted(r *http.Request) bool { return a.hasToken(r) || fromOwnUser(r) }

func (a Access) hasToken(r *http.Request) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	matches := subtle.ConstantTimeCompare([]byte(strings.TrimSpace(given)), []byte(a.Token)) == 1
	return a.Token != "" && strings.EqualFold(scheme, "Bearer") && matches
}

type ownUserKey struct{}

// withPeer lets the requests of a connection ask whose it is. The answer is looked up once, when it is first needed.
func withPeer(ctx context.Context, conn net.Conn) context.Context {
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

func requiring(allowed func(*http.Request) bool, next http.Handler) http.Handler {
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

// local refuses what a web page sends, also one whose own name leads to this machine.
func local(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
		switch origin := r.Header.Get("Origin"); {
		case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, host):
			http.Error(w, "the Host must be 127.0.0.1 or localhost", http.StatusForbidden)
		case origin != "" && !strings.EqualFold(origin, "http://"+r.Host):
			http.Error(w, "a request from another Origin is refused", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}
