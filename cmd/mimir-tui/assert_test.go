package main

// A want function reports a failure and lets the test go on. A must function ends the test.

import (
	"cmp"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"
)

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func mustEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func wantAtLeast[T cmp.Ordered](t testing.TB, what string, got, least T) {
	t.Helper()
	if got < least {
		t.Errorf("%s: got %v, want at least %v", what, got, least)
	}
}

func wantAtMost[T cmp.Ordered](t testing.TB, what string, got, most T) {
	t.Helper()
	if got > most {
		t.Errorf("%s: got %v, want at most %v", what, got, most)
	}
}

func wantNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Errorf("got the error %v, want none", err)
	}
}

func mustSucceed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("got the error %v, want none", err)
	}
}

func wantContains(t testing.TB, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("got %.4000q, want %q in it", got, part)
	}
}

func wantAbsent(t testing.TB, got, part string) {
	t.Helper()
	if strings.Contains(got, part) {
		t.Errorf("got %.4000q, want no %q in it", got, part)
	}
}

func wantPrefix(t testing.TB, got, prefix string) {
	t.Helper()
	if !strings.HasPrefix(got, prefix) {
		t.Errorf("got %.4000q, want it to start with %q", got, prefix)
	}
}

func wantInOrder(t testing.TB, got string, parts ...string) {
	t.Helper()
	if !containsInOrder(got, parts...) {
		t.Errorf("got %.4000q, want %q in it, in that order", got, parts)
	}
}

// containsInOrder reports whether text has each part, after the part before it. With no parts it is false.
func containsInOrder(text string, parts ...string) bool {
	for _, part := range parts {
		_, rest, found := strings.Cut(text, part)
		if !found {
			return false
		}
		text = rest
	}
	return len(parts) > 0
}

// wantExit checks a command's exit code.
func wantExit(t testing.TB, got result, code int) {
	t.Helper()
	if got.code != code {
		t.Errorf("got exit code %d, want %d; stdout %.2000q, stderr %.2000q", got.code, code, got.stdout, got.stderr)
	}
}

// wantNonzeroExit checks that a command's exit code is not 0.
func wantNonzeroExit(t testing.TB, got result) {
	t.Helper()
	if got.code == 0 {
		t.Errorf("got exit code 0, want a failure; stdout %.2000q, stderr %.2000q", got.stdout, got.stderr)
	}
}

// wantAt checks the value at a dotted path of a reply.
func wantAt(t testing.TB, r reply, path, want string) {
	t.Helper()
	if got := r.at(path); got != want {
		t.Errorf("%s: got %.500q, want %.500q, in %.2000s", path, got, want, r)
	}
}

// mustAt is wantAt for a value that the rest of the test depends on.
func mustAt(t testing.TB, r reply, path, want string) {
	t.Helper()
	if got := r.at(path); got != want {
		t.Fatalf("%s: got %.500q, want %.500q, in %.2000s", path, got, want, r)
	}
}

// wantFile checks the text of a file in the user's home. A missing file counts as empty.
func wantFile(u *user, name, want string) {
	u.Helper()
	wantEqual(u, name, u.read(name), want)
}

// wantModelCalls checks how many calls of the user's model had some text in their prompt.
func wantModelCalls(u *user, text string, want int) {
	u.Helper()
	if got := u.model.Count(text); got != want {
		u.Errorf("got %d model calls with %q, want %d, among %+v", got, text, want, u.model.Calls())
	}
}

// wantMode checks a file's permissions.
func wantMode(t testing.TB, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	mustSucceed(t, err)
	if got := info.Mode().Perm(); got != want {
		t.Errorf("%s: got the mode %v, want %v", path, got, want)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// receive waits for a value from a channel, or for the channel to close, until the user's timeout.
func receive[T any](u *user, what string, channel <-chan T) T {
	u.Helper()
	var value T
	select {
	case value = <-channel:
	case <-time.After(u.timeout):
		u.Fatalf("gave up waiting until %s", what)
	}
	return value
}
