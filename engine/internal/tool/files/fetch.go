package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
)

const (
	fetchTime       = 10 * time.Second
	fetchedBytes    = 4 << 20
	shownCharacters = 50_000
)

type fetchArguments struct {
	URL string `json:"search_term" jsonschema:"The URL."`
}

func (*Workspace) fetch(in *fetchArguments) (action, error) {
	address, err := url.Parse(strings.TrimSpace(in.URL))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return action{}, errors.New("nothing was searched: this tool only fetches a URL that starts with http:// or https://")
	}
	in.URL = address.String()
	return action{Do: func(ctx context.Context) (string, error) { return get(ctx, in.URL) }}, nil
}

// get stays on the host that the operator saw.
func get(ctx context.Context, address string) (string, error) {
	client := http.Client{Timeout: fetchTime, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Host != via[0].URL.Host || len(via) > 5 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	request.Close = true
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if moved, err := response.Location(); err == nil && response.StatusCode/100 == 3 {
		return "", fmt.Errorf("it has moved to %s; fetch that if you need it", moved)
	}
	kind := response.Header.Get("Content-Type")
	limited := &io.LimitedReader{R: response.Body, N: fetchedBytes}
	body, err := charset.NewReader(limited, kind)
	var page []byte
	if err == nil {
		page, err = io.ReadAll(body)
	}
	text := string(page)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return "", err
	case strings.ContainsRune(text, 0):
		return "", fmt.Errorf("it is %.100s, and not text", kind)
	case strings.Contains(kind, "html"):
		text = visible(text)
	}
	if start := fmt.Sprintf("%.*s", shownCharacters, text); len(start) < len(text) || limited.N == 0 {
		text = start + "\n[the rest is left out]"
	}
	if response.StatusCode >= http.StatusBadRequest {
		return text, fmt.Errorf("the server answered %.100s", response.Status)
	}
	return text, nil
}

// visible returns the text of a page, a line for each piece.
func visible(page string) string {
	var lines []string
	for tokens, hidden := html.NewTokenizer(strings.NewReader(page)), false; tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		if text := strings.TrimSpace(token.Data); token.Type == html.TextToken && !hidden && text != "" {
			lines = append(lines, text)
		}
		hidden = token.Type == html.StartTagToken && (token.Data == "script" || token.Data == "style")
	}
	return strings.Join(lines, "\n")
}
