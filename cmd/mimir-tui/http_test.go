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

// bearer is a transport that sends its token with each request.
type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// setHeaders sets pairs of a header and its value.
func setHeaders(request *http.Request, pairs []string) {
	for i := 0; i < len(pairs); i += 2 {
		request.Header.Set(pairs[i], pairs[i+1])
		if pairs[i] == "Host" {
			request.Host = pairs[i+1]
		}
	}
}

// post sends a tools/list with these headers changed, and returns the status and the body.
func (u *user) post(address string, headers ...string) (int, string) {
	u.Helper()
	request, _ := http.NewRequestWithContext(u.Context(), http.MethodPost, address,
		strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	setHeaders(request, headers)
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
	u.mustRun("restart")
	address := u.status().HTTP.URL
	token := "Bearer " + u.mustRun("token")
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
		if status != c.want {
			t.Errorf("%s: %q: got status %d, want %d: %.200s", c.header, c.value, status, c.want, body)
		}
		listsTools := strings.Contains(body, "graph_create")
		wantEqual(t, "that tools are listed with "+c.header+": "+c.value, listsTools, status == http.StatusOK)
		wantAbsent(t, body, "approval_decide")
	}

	second := newUserAt(t, u.model.URL)
	second.mustRun("restart", "--port", own.Port())
	taken := second.status()
	wantContains(t, taken.HTTP.Problem, "is taken")
	wantAtLeast(t, "the second owner's PID", taken.PID, 1)

	second.mustRun("restart", "--port", "0", "--no-auth")
	open := second.status().HTTP.URL
	plain, _ := u.post(open)
	foreign, _ := u.post(open, "Origin", "https://example.com")
	wantEqual(t, "the status with --no-auth", plain, http.StatusOK)
	wantEqual(t, "the status with --no-auth and a foreign origin", foreign, http.StatusForbidden)
}

func TestAWaitReportsRisingProgressOverStdioAndHTTP(t *testing.T) {
	reported := make(chan struct{}, 99)
	u := newUser(t, func(ctx context.Context, _ modeltest.Call) modeltest.Reply {
		select { // each node ends only once the client has been told of it
		case <-reported:
		case <-ctx.Done():
		}
		return modeltest.Say("done")
	})
	u.mustRun("restart")
	for _, transport := range []sdk.Transport{
		&sdk.CommandTransport{Command: u.command("mcp")},
		&sdk.StreamableClientTransport{
			Endpoint:   u.status().HTTP.URL,
			HTTPClient: &http.Client{Transport: bearer(u.mustRun("token"))},
		},
	} {
		var (
			mu   sync.Mutex
			news []string
		)
		client := sdk.NewClient(&sdk.Implementation{Name: "test-agent"}, &sdk.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, r *sdk.ProgressNotificationClientRequest) {
				mu.Lock()
				defer mu.Unlock()
				whole := fmt.Sprint(r.Params.Progress, "/", r.Params.Total)
				if !strings.Contains(whole, ".") && r.Params.Progress < 3 {
					news = append(news, whole)
					reported <- struct{}{}
				}
			},
		})
		session, err := client.Connect(t.Context(), transport, nil)
		if err != nil {
			t.Fatal(err)
		}
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{
			Name:      "graph_execute",
			Arguments: map[string]any{"graph_id": "plan_critique_refine", "input": "x"},
			Meta:      sdk.Meta{"progressToken": 7},
		})
		_ = session.Close()
		mustSucceed(t, err)
		wantAt(t, reply{result.StructuredContent}, "data.status", "completed")
		mu.Lock()
		wantEqual(t, fmt.Sprintf("progress over %T", transport), fmt.Sprint(news), "[0/3 1/3 2/3]")
		mu.Unlock()
	}
}

func TestAnHTTPClientIsKnownByNameAndOutlivesARestart(t *testing.T) {
	u := newUser(t, echo)
	u.mustRun("restart")
	address, _ := url.Parse(u.status().HTTP.URL)
	transport := &sdk.StreamableClientTransport{
		Endpoint:             address.String(),
		HTTPClient:           &http.Client{Transport: bearer(u.mustRun("token"))},
		DisableStandaloneSSE: true,
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "web-agent"}, nil)
	session, err := client.Connect(t.Context(), transport, &sdk.ClientSessionOptions{ProtocolVersion: "2025-06-18"})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	a := agent{ClientSession: session, t: t}
	id := a.call("graph_execute", `{"graph_id":"plan_critique_refine","input":"x"}`).at("run_id")
	u.mustRun("restart", "--port", address.Port())
	run := a.call("graph_run_get", `{"run_id":%q}`, id)
	wantAt(t, run, "data.success", "true")
	wantEqual(t, "the run's client", u.show(id).Client, "web-agent")
}
