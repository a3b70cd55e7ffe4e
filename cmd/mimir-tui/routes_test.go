package main

import (
	"context"
	"net"
	"net/http"
	"os"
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
