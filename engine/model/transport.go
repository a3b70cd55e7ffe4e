package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// transport adds the key to requests, and turns a refusal into a statusError.
// Neither client library keeps Retry-After, and Ollama's takes an empty 502 for
// a success.
type transport struct {
	*http.Transport
	host, key string
}

func newTransport(base *url.URL, key string) *transport {
	inner := http.DefaultTransport.(*http.Transport).Clone()
	inner.MaxIdleConnsPerHost = inner.MaxIdleConns
	return &transport{Transport: inner, host: base.Host, key: key}
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.key != "" && request.URL.Host == t.host { // a redirect elsewhere does not get it
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+t.key)
	}
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusBadRequest {
		response.Body = newBoundedBody(response.Body, request.URL.Path)
		return response, nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4096)) // the status says enough without it
	return nil, &statusError{code: response.StatusCode, message: t.scrub(errorMessage(body)), retryAfter: retryAfter(response.Header)}
}

// scrub removes the key from a server's words, which are stored and shown.
func (t *transport) scrub(message string) string {
	if t.key == "" {
		return message
	}
	return strings.ReplaceAll(message, t.key, "[key]")
}

// statusError is an HTTP status of 400 or above.
type statusError struct {
	code       int
	message    string
	retryAfter time.Duration
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%d %s", e.code, cmp.Or(e.message, http.StatusText(e.code)))
}

// errorMessage finds the message in Ollama's or OpenAI's form of an error.
func errorMessage(body []byte) string {
	var bare struct{ Error, Message string }
	var nested struct{ Error struct{ Message string } }
	_, _ = json.Unmarshal(body, &bare), json.Unmarshal(body, &nested) // one of them fits, or neither
	whole := strings.Join(strings.Fields(cmp.Or(bare.Error, nested.Error.Message, bare.Message, string(body))), " ")
	if start := fmt.Sprintf("%.300s", whole); start != whole {
		return start + "…" // by which a redaction knows the start of a secret
	}
	return whole
}

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, 1e6) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
