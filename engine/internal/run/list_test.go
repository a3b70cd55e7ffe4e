package run

import "testing"

func TestTheStartOfAnInputHasItsValuesAndNothingElse(t *testing.T) {
	for request, want := range map[string]string{
		`{"version":"v","input":"Two\nlines","folder":"/home"}`:   "Two lines",
		`{"input":{"a":[1,{"b":"c"}],"d":true},"folder":"/home"}`: "1 · c · true",
		`{"input":null,"folder":"/home"}`:                         "",
		`{"input":["whole","cut in the mid`:                       "whole · cut in the mid…",
	} {
		if got := startOfInput(request); got != want {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
}
