package main

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestTheRoutesAreOnAPrivateSocketEvenWithThePortOff(t *testing.T) {
	u := newUser(t, echo)
	socket := u.mustRun("routes-socket")
	u.mustRun("restart", "--engram-port", "off")
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	for path, want := range map[string]int{"/stats": http.StatusOK, "/export": http.StatusUnauthorized} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost"+path, nil)
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_ = response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("%s: got %d, want %d", path, response.StatusCode, want)
		}
	}
	if info, _ := os.Stat(socket); info.Mode().Perm() != 0o600 {
		t.Errorf("the socket's mode is %v, want 0600", info.Mode())
	}
}

func TestAQueryValueOfTheWrongTypeIsRefused(t *testing.T) {
	p := newUser(t, echo).serve()
	p.expect("GET /observations/recent?limit=", http.StatusOK)
	for _, request := range []string{
		"GET /observations/recent?limit=many", "DELETE /observations/1?hard=yes", "GET /search?q=x&project=%zz",
	} {
		p.expect(request, http.StatusBadRequest)
	}
}

func TestAClientOfEngram2FindsItsOwnServerAndItsRoutes(t *testing.T) {
	u := newUser(t, echo)
	id := u.mustRun("instance-id")
	wantEqual(t, "whether the id is 32 hexadecimal digits", regexp.MustCompile(`^[a-f0-9]{32}$`).MatchString(id), true)
	wantAbsent(t, u.mustRun("instance-id", "--data-dir", u.home+"/other"), id)
	wantPrefix(t, u.mustRun("version"), "mimir-tui ")
	wantExit(t, u.run("hook", "session-start", "--unknown"), 1)

	folder := filepath.Dir(u.write("shop/README", ""))
	p := u.serve()
	p.expect("GET /health", http.StatusOK, "instance_id", id)
	p.expect("GET /project/current?cwd="+url.QueryEscape(folder), http.StatusOK, "project", "shop")
	p.expect(`POST /sessions {"id":"first-session","project":"shop"}`, http.StatusCreated)
	p.expect("GET /sessions/first-session", http.StatusOK, "project", "shop")
	p.expect("GET /sessions/first", http.StatusNotFound)
	p.expect(`POST /observations {"session_id":"first-session","title":"Pool","content":"It is 20."}`, http.StatusCreated)
	p.expect("PUT /observations/1/pin", http.StatusOK, "pinned", "true")
	p.expect("DELETE /observations/1/pin", http.StatusOK, "pinned", "false")
	p.expect("PUT /observations/9/pin", http.StatusNotFound)
	p.expect("GET /projects", http.StatusOK, "projects.0.name", "shop")
	p.expect(`POST /topic-keys/suggest {"type":"architecture","title":"Auth Model"}`, http.StatusOK,
		"topic_key", "architecture/auth-model")
}
