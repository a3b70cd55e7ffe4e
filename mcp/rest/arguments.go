package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"strconv"

	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// maxBodyBytes leaves room for the images that come with a prompt, and for an import.
const maxBodyBytes = 64 << 20

// argumentsOf merges a request's body, query and path wildcards. The query overrides the body, and the path both.
func argumentsOf(w http.ResponseWriter, r *http.Request, entry *op.Entry) (json.RawMessage, error) {
	members, err := readBody(w, r)
	isTolerated := entry.Route.Lenient && op.HasCode(err, op.CodeInvalidParams)
	if err != nil && !isTolerated {
		return nil, err
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, op.Errorf(op.CodeInvalidParams, "the query cannot be read (%v); percent-encode its values", err)
	}

	arguments := map[string]json.RawMessage{}
	maps.Copy(arguments, members)
	for name, schema := range entry.Input().Properties {
		value, err := queryValue(query, name, schema.Type)
		if err != nil {
			return nil, err
		}
		if value != nil {
			arguments[name] = jsonval.Encode(value)
		}
		if wildcard := r.PathValue(name); wildcard != "" {
			arguments[name] = jsonval.Encode(wildcard)
		}
	}
	return jsonval.Encode(arguments), nil
}

// queryValue reads a query parameter as its schema's type. It returns nil if the parameter is absent,
// or is an empty integer or boolean.
func queryValue(query url.Values, name, schemaType string) (any, error) {
	if !query.Has(name) {
		return nil, nil
	}
	text := query.Get(name)
	switch {
	case schemaType != "integer" && schemaType != "boolean":
		return text, nil
	case text == "":
		return nil, nil
	case schemaType == "integer":
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, op.Errorf(op.CodeInvalidParams, "%s must be a whole number, not %.40q", name, text)
		}
		return number, nil
	}
	flag, err := strconv.ParseBool(text)
	if err != nil {
		return nil, op.Errorf(op.CodeInvalidParams, "%s must be true or false, not %.40q", name, text)
	}
	return flag, nil
}

// readBody returns the members of a request's JSON object, or nil if the body is empty.
func readBody(w http.ResponseWriter, r *http.Request) (map[string]json.RawMessage, error) {
	if r.ContentLength == 0 {
		return nil, nil
	}
	// A web page can send any other type without asking the server first.
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return nil, op.Errorf(codeNotJSON, "send the body as JSON, with the header Content-Type: application/json")
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return nil, op.Errorf(op.CodeTooLarge, "the body is over the limit of 64 MiB")
	}

	var members map[string]json.RawMessage
	if err == nil && len(bytes.TrimSpace(body)) > 0 {
		err = json.Unmarshal(body, &members)
	}
	if _, isWrongType := errors.AsType[*json.UnmarshalTypeError](err); isWrongType {
		return nil, op.Errorf(op.CodeInvalidParams, "the body must be a JSON object")
	}
	if err != nil {
		return nil, op.Errorf(op.CodeInvalidParams, "the body is not valid JSON: %v", err)
	}
	return members, nil
}
