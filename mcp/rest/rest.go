// Package rest serves the operations that have an HTTP route. A route's
// arguments are its JSON body, its query and the wildcards of its path.
package rest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"

	"mimir/engine/op"
	"mimir/mcp/peer"
)

// The headers by which a client may name itself and its working folder, which is percent-encoded.
const (
	clientHeader = "Mimir-Client"
	folderHeader = "Mimir-Folder"
)

const codeNotJSON = "NOT_JSON"

// defaultStatuses has the HTTP status for each error code that a route does not map itself.
var defaultStatuses = map[string]int{
	op.CodeInvalidParams: http.StatusBadRequest,
	op.CodeTooLarge:      http.StatusBadRequest,
	op.CodeTokenRequired: http.StatusUnauthorized,
	codeNotJSON:          http.StatusUnsupportedMediaType,
}

// CallRecorder is called when a call begins. The function that it returns is called with the call's error, or nil.
type CallRecorder func(from op.Origin, operation string) (end func(error))

// RouteSet chooses which of a registry's routes a handler serves.
type RouteSet int

// The sets of routes, by op.Route.Guarded.
const (
	UnguardedRoutes RouteSet = iota
	GuardedRoutes
)

// Handler serves one set of a registry's routes to agents.
func Handler(registry *op.Registry, set RouteSet, hasToken func(*http.Request) bool, record CallRecorder) http.Handler {
	routes := http.NewServeMux()
	for _, entry := range registry.Routes() {
		if entry.Route.Guarded == (set == GuardedRoutes) {
			routes.Handle(entry.Route.Pattern, routeHandler{entry: entry, hasToken: hasToken, record: record})
		}
	}
	return routes
}

// routeHandler serves one operation.
type routeHandler struct {
	entry    *op.Entry
	hasToken func(*http.Request) bool
	record   CallRecorder
}

func (h routeHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	from := h.originOf(r)
	arguments, err := argumentsOf(w, r, h.entry)
	if err != nil {
		writeError(w, h.entry.Route, err)
		return
	}

	end := func(error) {}
	if r.URL.Path != "/health" { // clients ask for it before every call, so it would flood the log
		end = h.record(from, h.entry.Name)
	}
	reply, err := h.entry.Invoke(r.Context(), from, arguments)
	end(err)
	if err != nil {
		writeError(w, h.entry.Route, err)
		return
	}
	writeReply(w, h.entry.Route, reply)
}

func (h routeHandler) originOf(r *http.Request) op.Origin {
	from := op.Origin{
		Role:     op.Agent,
		Client:   fmt.Sprintf("%.64s", cmp.Or(r.Header.Get(clientHeader), op.Anonymous)),
		HasToken: h.hasToken(r),
	}
	// Here a folder only names a project. On a guarded route it would be opened to agents, so the client cannot set it.
	if !h.entry.Route.Guarded {
		from.Folder, _ = url.PathUnescape(r.Header.Get(folderHeader)) // a malformed header names no folder
		from.FindFolder = func() string { return clientFolder(r) }
	}
	return from
}

func clientFolder(r *http.Request) string {
	client, clientErr := netip.ParseAddrPort(r.RemoteAddr)
	server, serverErr := netip.ParseAddrPort(fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)))
	if clientErr != nil || serverErr != nil { // the request came through a Unix socket
		return ""
	}
	return peer.WorkingFolder(r.Context(), client, server)
}
