package main

import (
	"context"
	"net"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// dialAsNobody makes a socket that belongs to another account, since Linux gives it the thread's file system user.
func dialAsNobody(ctx context.Context, network, address string) (net.Conn, error) {
	const nobody = 65534
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Setfsuid(nobody); err != nil {
		return nil, err
	}
	defer func() { _ = unix.Setfsuid(0) }()
	return new(net.Dialer).DialContext(ctx, network, address)
}

func TestAnotherAccountNeedsTheTokenOnEveryPort(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make a socket of another account")
	}
	other := http.Client{Transport: &http.Transport{DialContext: dialAsNobody, DisableKeepAlives: true}}
	statusOf := func(address, token string) int {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := other.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	u := newUser(t, echo)
	for _, flags := range [][]string{nil, {"--no-auth"}} {
		engram := u.serve(flags...)
		engram.expect("GET /prompts/recent", http.StatusOK)
		tools := u.status().HTTP.URL
		token := u.mustRun("token")
		routes := []string{engram.url + "/prompts/recent", strings.TrimSuffix(tools, "/mcp") + "/api/executions"}
		for _, address := range append(routes, tools, engram.url+"/export") {
			if got := statusOf(address, ""); got != http.StatusUnauthorized {
				t.Errorf("%v %s with no token: got %d, want 401", flags, address, got)
			}
		}
		for _, address := range routes {
			if got := statusOf(address, token); got != http.StatusOK {
				t.Errorf("%v %s with the token: got %d, want 200", flags, address, got)
			}
		}
	}
}
