package rest

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"

	"mimir/engine/jsonval"
	"mimir/engine/op"
)

type errorBody struct {
	Error string `json:"error"`
	Code  string `json:"code"`
}

func writeError(w http.ResponseWriter, route *op.Route, err error) {
	failure := op.AsError(err, op.CodeInternal)
	status := cmp.Or(route.Statuses[failure.Code], defaultStatuses[failure.Code], http.StatusInternalServerError)
	writeFile(w, status, asJSON(errorBody{Error: failure.Message, Code: failure.Code}))
}

// writeReply sends an operation's reply as JSON, unless it is a download, a stream or a file.
func writeReply(w http.ResponseWriter, route *op.Route, reply any) {
	status := cmp.Or(route.Status, http.StatusOK)
	switch reply := reply.(type) {
	case op.Download:
		writeDownload(w, reply)
	case op.Stream:
		writeEvents(w, reply)
	case op.File:
		writeFile(w, status, reply)
	default:
		writeFile(w, status, asJSON(reply))
	}
}

func asJSON(reply any) op.File {
	return op.File{MediaType: "application/json", Body: append(jsonval.Encode(reply), '\n')}
}

func writeFile(w http.ResponseWriter, status int, file op.File) {
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if file.Name != "" {
		setAttachmentName(w, file.Name)
	}
	w.Header().Set("Content-Type", file.MediaType)
	w.WriteHeader(status)
	_, _ = w.Write(file.Body) // a client that has gone misses nothing
}

func writeDownload(w http.ResponseWriter, download op.Download) {
	setAttachmentName(w, download.Name)
	w.Header().Set("Content-Type", download.MediaType)
	if err := download.Write(w); err != nil {
		panic(http.ErrAbortHandler) // this breaks the connection, so that no client takes a part for the whole
	}
}

func setAttachmentName(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

// writeEvents sends a stream as server-sent events.
func writeEvents(w http.ResponseWriter, stream op.Stream) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-cache")
	_ = stream(func(event string, data any) error { // a client that is cut off connects again
		if _, err := fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event, jsonval.Encode(data)); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	})
}
