package model

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"mimir/engine/op"
)

const (
	// maxEventBytes bounds one event of a stream, and maxResponseBytes a response that is not a stream.
	maxEventBytes    = 16 << 20
	maxResponseBytes = 32 << 20
)

var errResponseTooLarge = op.Errorf(op.CodeTooLarge,
	"the model server sent an event of over 16 MiB, or a response of over 32 MiB; check that it is a model server")

// newRequest returns a request that posts a body as JSON, or with none, gets the address.
func newRequest(ctx context.Context, address *url.URL, body any) (*http.Request, error) {
	method := http.MethodGet
	var encoded bytes.Buffer
	if body != nil {
		method = http.MethodPost
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), &encoded)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	return request, nil
}

// send makes a request. A refusal is a statusError.
func (t *transport) send(request *http.Request) (*http.Response, error) {
	return (&http.Client{Transport: t}).Do(request)
}

// fetch makes a request whose response is one JSON value.
func (t *transport) fetch(ctx context.Context, address *url.URL, body, into any) error {
	request, err := newRequest(ctx, address, body)
	if err != nil {
		return err
	}
	return t.decode(request, into)
}

func (t *transport) decode(request *http.Request, into any) error {
	response, err := t.send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(into)
}

// stream makes a request whose response is server-sent events, or JSON values one after another.
// A server that ignores the request for a stream sends one such value. The end of the response is no error here.
func (t *transport) stream(ctx context.Context, address *url.URL, body any, handle func(event []byte) error) error {
	request, err := newRequest(ctx, address, body)
	if err != nil {
		return err
	}
	response, err := t.send(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	limited := &io.LimitedReader{R: response.Body, N: maxEventBytes}
	buffered := bufio.NewReader(limited)
	read := readEvents
	if startsWithObject(buffered) {
		read = readValues
	}
	err = read(buffered, func(event []byte) error {
		if limited.N == 0 {
			return errResponseTooLarge
		}
		limited.N = maxEventBytes
		return handle(event)
	})
	if limited.N == 0 {
		return errResponseTooLarge
	}
	return err
}

// startsWithObject skips the white space with which some servers keep a connection open.
func startsWithObject(body *bufio.Reader) bool {
	for {
		next, err := body.Peek(1)
		if err != nil || !unicode.IsSpace(rune(next[0])) {
			return err == nil && next[0] == '{'
		}
		_, _ = body.Discard(1) // it has been peeked at
	}
}

func readEvents(body io.Reader, handle func([]byte) error) error {
	closed := io.MultiReader(body, strings.NewReader("\n\n")) // some servers end the last event with the response
	events := ssestream.NewDecoder(&http.Response{Body: io.NopCloser(closed)})
	for events.Next() {
		data := bytes.TrimSpace(events.Event().Data)
		if len(data) == 0 {
			continue
		}
		if err := handle(data); err != nil {
			return err
		}
	}
	return events.Err()
}

func readValues(body io.Reader, handle func([]byte) error) error {
	values := json.NewDecoder(body)
	var value json.RawMessage
	for {
		err := values.Decode(&value)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = handle(value)
		}
		if err != nil {
			return err
		}
	}
}
