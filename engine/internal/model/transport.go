package model

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// transport adds the key to requests, and turns a refusal into a statusError.
// Ollama's client drops Retry-After, and takes an empty 502 for a success.
type transport struct {
	*http.Transport
	host, key string
	// isAzure says that the key goes in an api-key header too.
	isAzure bool
}

func newTransport(base *url.URL, key string) *transport {
	inner := http.DefaultTransport.(*http.Transport).Clone()
	inner.MaxIdleConns = maxIdleConnections
	inner.MaxIdleConnsPerHost = maxIdleConnections
	isAzure := azureDeployment.MatchString(base.Path) || base.Query().Has("api-version")
	return &transport{Transport: inner, host: base.Host, key: key, isAzure: isAzure}
}

// maxIdleConnections lets a wide fan-out find its connections again.
const maxIdleConnections = 512

// streamedRoutes are read event by event, and have a limit for each event.
var streamedRoutes = regexp.MustCompile(`/(api/chat|api/pull|chat/completions|responses)$`)

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.key != "" && request.URL.Host == t.host { // a redirect elsewhere does not get it
		request = request.Clone(request.Context())
		t.addKey(request.Header)
	}
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusBadRequest {
		defer response.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough without it
		refusal := t.refusal(response.StatusCode, body)
		refusal.retryAfter = cmp.Or(retryAfter(response.Header), refusal.retryAfter)
		return nil, refusal
	}
	if !streamedRoutes.MatchString(request.URL.Path) {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, nil
}

func (t *transport) addKey(header http.Header) {
	if header.Get(anthropicVersion) != "" {
		header.Set("X-Api-Key", t.key)
		return
	}
	header.Set("Authorization", "Bearer "+t.key)
	if t.isAzure {
		header.Set("Api-Key", t.key)
	}
}

// refusal reads the body of an error, which may repeat the key. An error in a stream has no status, and may name one.
func (t *transport) refusal(status int, body []byte) *statusError {
	message, labels := describeError(body)
	message = strings.Join(strings.Fields(message), " ")
	refusal := &statusError{code: status, message: t.scrub(message), details: message + " " + strings.Join(labels, " ")}
	refusal.retryAfter = waitNamedIn(body)
	refusal.isLongTerm = longTermLimit.Match(body)
	if start := fmt.Sprintf("%.400s", refusal.message); start != refusal.message {
		refusal.message = start + "…" // by which a redaction knows the start of a secret
	}
	for _, label := range labels {
		refusal.code = cmp.Or(refusal.code, statusOfLabel(label))
	}
	return refusal
}

// scrub removes the key from a server's words, which are stored and shown.
func (t *transport) scrub(message string) string {
	const shortestSecret = 6 // people give a local server a key such as "x" or "none"
	if len(t.key) < shortestSecret {
		return message
	}
	return strings.ReplaceAll(message, t.key, "[key]")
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
