package engine_test

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// Each function here checks one thing. On failure it reports what was checked, what it got and what it wanted, and
// lets the test go on.

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func wantSlice[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func wantDeepEqual(t testing.TB, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got\n%s\nwant\n%s", what, jsonval.Pretty(got), jsonval.Pretty(want))
	}
}

func wantAtMost[T cmp.Ordered](t testing.TB, what string, got, most T) {
	t.Helper()
	if got > most {
		t.Errorf("%s: got %v, want at most %v", what, got, most)
	}
}

func wantAtLeast[T cmp.Ordered](t testing.TB, what string, got, least T) {
	t.Helper()
	if got < least {
		t.Errorf("%s: got %v, want at least %v", what, got, least)
	}
}

func wantContains(t testing.TB, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%s: got %.4000q, want it to contain %q", what, got, part)
	}
}

func wantLacks(t testing.TB, what, got, part string) {
	t.Helper()
	if strings.Contains(got, part) {
		t.Errorf("%s: got %.4000q, want it not to contain %q", what, got, part)
	}
}

func wantPrefix(t testing.TB, what, got, prefix string) {
	t.Helper()
	if !strings.HasPrefix(got, prefix) {
		t.Errorf("%s: got %.4000q, want it to start with %q", what, got, prefix)
	}
}

func wantSuffix(t testing.TB, what, got, suffix string) {
	t.Helper()
	if !strings.HasSuffix(got, suffix) {
		t.Errorf("%s: got %.4000q, want it to end with %q", what, got, suffix)
	}
}

func wantError(t testing.TB, what string, err error) {
	t.Helper()
	if err == nil {
		t.Errorf("%s: got no error, want an error", what)
	}
}

// wantErrorWith checks that there is an error whose message contains part.
func wantErrorWith(t testing.TB, what string, err error, part string) {
	t.Helper()
	if err == nil {
		t.Errorf("%s: got no error, want an error with %q", what, part)
		return
	}
	wantContains(t, what, err.Error(), part)
}

// wantCode checks that there is an error with this code.
func wantCode(t testing.TB, what string, err error, code string) {
	t.Helper()
	if !op.HasCode(err, code) {
		t.Errorf("%s: got %#v, want an error with the code %s", what, err, code)
	}
}

// wantSound checks that a run verifies.
func (m *mimir) wantSound(runID string) {
	m.Helper()
	if verdict := call(m, api.VerifyRun, api.Ref{ID: runID}); !verdict.IsIntact() {
		m.Errorf("got the verdict %+v, want the run to verify", verdict)
	}
}
