// Package rest serves the operations that have an HTTP route. A route's
// arguments are its JSON body, its query and the wildcards of its path.
package rest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"

	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/mcp/peer"
)

// maxBodyBytes leaves room for the images that come with a prompt, and for an import.
const maxBodyBytes = 64 << 20

// The headers by which a client may name itself and its working folder, which is percent-encoded.
const (
	clientHeader = "Mimir-Client"
	folderHeader = "Mimir-Folder"
)

var statuses = map[string]int{
	op.CodeInvalidParams: http.StatusBadRequest, op.CodeTooLarge: http.StatusBadRequest,
	op.CodeTokenRequired: http.StatusUnauthorized, codeNotJSON: http.StatusUnsupportedMediaType,
}

const codeNotJSON = "NOT_JSON"

// Noter is told that a call begins, and what it returns is told how that ended.
type Noter func(from op.Origin, operation string) (end func(error))

// Handler serves agents either the guarded routes of a registry, or the others.
func Handler(registry *op.Registry, guarded bool, hasToken func(*http.Request) bool, note Noter) http.Handler {
	routes := http.NewServeMux()
	for _, entry := range registry.Routes() {
		if entry.Route.Guarded != guarded {
			continue
		}
		routes.HandleFunc(entry.Route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			from := op.Origin{Role: op.Agent, Client: fmt.Sprintf("%.64s", cmp.Or(r.Header.Get(clientHeader), op.Anonymous)), HasToken: hasToken(r)}
			if !guarded { // there a folder would be opened to agents, and not just name a project
				from.Folder, _ = url.PathUnescape(r.Header.Get(folderHeader)) // a broken one names no folder
				from.FindFolder = func() string { return clientFolder(r) }
			}
			var reply any
			arguments, err := argumentsOf(w, r, entry)
			if err == nil {
				end := func(error) {}
				if r.URL.Path != "/health" { // which clients ask before every call
					end = note(from, entry.Name)
				}
				reply, err = entry.Invoke(r.Context(), from, arguments)
				end(err)
			}
			respond(w, entry.Route, reply, err)
		})
	}
	return routes
}

func clientFolder(r *http.Request) string {
	client, clientErr := netip.ParseAddrPort(r.RemoteAddr)
	server, serverErr := netip.ParseAddrPort(fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)))
	if clientErr != nil || serverErr != nil { // it came by a Unix socket
		return ""
	}
	return peer.WorkingFolder(r.Context(), client, server)
}

func argumentsOf(w http.ResponseWriter, r *http.Request, entry *op.Entry) (json.RawMessage, error) {
	members, err := bodyOf(w, r)
	if err != nil && (!entry.Route.Lenient || !op.HasCode(err, op.CodeInvalidParams)) {
		return nil, err
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, op.Errorf(op.CodeInvalidParams, "the query cannot be read (%v); percent-encode its values", err)
	}
	arguments := map[string]json.RawMessage{}
	maps.Copy(arguments, members)
	for name, schema := range entry.Input().Properties {
		value, err := typed(query, name, schema.Type)
		if err != nil {
			return nil, err
		}
		if value != nil {
			arguments[name] = jsonval.Encode(value)
		}
		if value := r.PathValue(name); value != "" {
			arguments[name] = jsonval.Encode(value)
		}
	}
	return jsonval.Encode(arguments), nil
}

// typed reads a value from a query, or returns nil if it is not given. An empty number or switch is not given.
func typed(query url.Values, name, schemaType string) (value any, err error) {
	text, wanted := query.Get(name), ""
	switch {
	case !query.Has(name), text == "" && (schemaType == "integer" || schemaType == "boolean"):
	case schemaType == "integer":
		wanted = "a whole number"
		value, err = strconv.ParseInt(text, 10, 64)
	case schemaType == "boolean":
		wanted = "true or false"
		value, err = strconv.ParseBool(text)
	default:
		value = text
	}
	if err != nil {
		return nil, op.Errorf(op.CodeInvalidParams, "%s must be %s, not %.40q", name, wanted, text)
	}
	return value, nil
}

func bodyOf(w http.ResponseWriter, r *http.Request) (members map[string]json.RawMessage, _ error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	// A web page can send any other type without asking the server first.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, op.Errorf(codeNotJSON, "send the body as JSON, with the header Content-Type: application/json")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, op.Errorf(op.CodeTooLarge, "the body is over the limit of 64 MiB")
	}
	if err == nil && len(bytes.TrimSpace(body)) > 0 {
		err = json.Unmarshal(body, &members)
	}
	if _, mismatch := errors.AsType[*json.UnmarshalTypeError](err); mismatch {
		return nil, op.Errorf(op.CodeInvalidParams, "the body must be a JSON object")
	} else if err != nil {
		return nil, op.Errorf(op.CodeInvalidParams, "the body is not valid JSON: %v", err)
	}
	return members, nil
}

type failure struct {
	Error string `json:"error"`
	Code  string `json:"code"`
}

func respond(w http.ResponseWriter, route *op.Route, reply any, err error) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if download, ok := reply.(op.Download); ok && err == nil {
		send(w, download)
		return
	}
	status := cmp.Or(route.Status, http.StatusOK)
	file, isFile := reply.(op.File)
	switch stream, isStream := reply.(op.Stream); {
	case err != nil:
		refusal := op.AsError(err, op.CodeInternal)
		file, status = asJSON(failure{refusal.Message, refusal.Code}), cmp.Or(route.Statuses[refusal.Code], statuses[refusal.Code], http.StatusInternalServerError)
	case isStream:
		relay(w, stream)
		return
	case !isFile:
		file = asJSON(reply)
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if file.Name != "" {
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.Name}))
	}
	w.Header().Set("Content-Type", file.MediaType)
	w.WriteHeader(status)
	_, _ = w.Write(file.Body) // a client that has gone misses nothing
}

func asJSON(reply any) op.File {
	return op.File{MediaType: "application/json", Body: append(jsonval.Encode(reply), '\n')}
}

func send(w http.ResponseWriter, download op.Download) {
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": download.Name}))
	w.Header().Set("Content-Type", download.MediaType)
	if err := download.Write(w); err != nil {
		panic(http.ErrAbortHandler) // which breaks the connection, so that no client takes a part for the whole
	}
}

// relay sends server-sent events.
func relay(w http.ResponseWriter, stream op.Stream) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	_ = stream(func(event string, data any) error { // a client that is cut off connects again
		_, err := fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event, jsonval.Encode(data))
		return cmp.Or(err, http.NewResponseController(w).Flush())
	})
}
