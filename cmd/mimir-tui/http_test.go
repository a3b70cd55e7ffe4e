package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"mimir/engine/modeltest"
)

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// post sends a tools/list with these headers changed, and returns the status and the body.
func (u *user) post(address string, headers ...string) (int, string) {
	u.Helper()
	request, _ := http.NewRequestWithContext(u.Context(), http.MethodPost, address, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	headers = append([]string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, headers...)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i] == "Host" {
			request.Host = headers[i+1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		u.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestHTTPRefusesAWrongTokenAForeignOriginOrHostAndWhatIsNotJSON(t *testing.T) {
	u := newUser(t, echo)
	u.do("restart")
	address, token := u.status().HTTP.URL, "Bearer "+u.do("token")
	own, _ := url.Parse(address)
	for _, c := range []struct {
		header, value string
		want          int
	}{
		{"Origin", "http://" + own.Host, http.StatusOK},
		{"Host", "localhost:" + own.Port(), http.StatusOK},
		{"Authorization", "", http.StatusUnauthorized},
		{"Authorization", "Bearer ", http.StatusUnauthorized},
		{"Authorization", token + "x", http.StatusUnauthorized},
		{"Origin", "https://example.com", http.StatusForbidden},
		{"Origin", "http://localhost:1", http.StatusForbidden},
		{"Origin", "null", http.StatusForbidden},
		{"Host", "example.com:" + own.Port(), http.StatusForbidden},
		{"Content-Type", "text/plain", http.StatusUnsupportedMediaType},
	} {
		status, body := u.post(address, "Authorization", token, c.header, c.value)
		if status != c.want || strings.Contains(body, "graph_create") != (status == http.StatusOK) || strings.Contains(body, "approval_decide") {
			t.Errorf("%s: %q got %d, %.200s", c.header, c.value, status, body)
		}
	}

	second := userOf(t, u.model.URL)
	second.do("restart", "--port", own.Port())
	if taken := second.status(); !strings.Contains(taken.HTTP.Problem, "is taken") || taken.PID == 0 {
		t.Errorf("%+v", taken)
	}
	second.do("restart", "--port", "0", "--no-auth")
	open := second.status().HTTP.URL
	plain, _ := u.post(open)
	if foreign, _ := u.post(open, "Origin", "https://example.com"); plain != http.StatusOK || foreign != http.StatusForbidden {
		t.Errorf("with --no-auth: %d and %d", plain, foreign)
	}
}

func TestAWaitReportsRisingProgressOverStdioAndHTTP(t *testing.T) {
	heard := make(chan struct{}, 99)
	u := newUser(t, func(ctx context.Context, _ modeltest.Call) modeltest.Reply {
		select { // each node ends only once the client has heard of it
		case <-heard:
		case <-ctx.Done():
		}
		return modeltest.Say("done")
	})
	u.do("restart")
	for _, transport := range []sdk.Transport{
		&sdk.CommandTransport{Command: u.command("mcp")},
		&sdk.StreamableClientTransport{Endpoint: u.status().HTTP.URL, HTTPClient: &http.Client{Transport: bearer(u.do("token"))}},
	} {
		var (
			mu   sync.Mutex
			news []string
		)
		client := sdk.NewClient(&sdk.Implementation{Name: "test-agent"}, &sdk.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) {
				mu.Lock()
				defer mu.Unlock()
				if whole := fmt.Sprint(r.Params.Progress, "/", r.Params.Total); !strings.Contains(whole, ".") && r.Params.Progress < 3 {
					news = append(news, whole)
					heard <- struct{}{}
				}
			},
		})
		session, err := client.Connect(t.Context(), transport, nil)
		if err != nil {
			t.Fatal(err)
		}
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{
			Name: "graph_execute", Arguments: map[string]any{"graph_id": "plan_critique_refine", "input": "x"}, Meta: sdk.Meta{"progressToken": 7},
		})
		_ = session.Close()
		if mu.Lock(); err != nil || (reply{result.StructuredContent}).at("data.status") != "completed" || fmt.Sprint(news) != "[0/3 1/3 2/3]" {
			t.Errorf("%T: %v, %v", transport, news, err)
		}
		mu.Unlock()
	}
}

func TestAnHTTPClientIsKnownByNameAndOutlivesARestart(t *testing.T) {
	u := newUser(t, echo)
	u.do("restart")
	address, _ := url.Parse(u.status().HTTP.URL)
	transport := &sdk.StreamableClientTransport{Endpoint: address.String(), HTTPClient: &http.Client{Transport: bearer(u.do("token"))}, DisableStandaloneSSE: true}
	session, err := sdk.NewClient(&sdk.Implementation{Name: "web-agent"}, nil).Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: "2025-06-18"})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	a := agent{session, t}
	id := a.call("graph_execute", `{"graph_id":"plan_critique_refine","input":"x"}`).at("run_id")
	u.do("restart", "--port", address.Port())
	if run := a.call("graph_run_get", `{"run_id":%q}`, id); run.at("data.success") != "true" || u.show(id).Client != "web-agent" {
		t.Error(run, u.show(id).Client)
	}
}
