package owner

import "testing"

func TestIsNewer(t *testing.T) {
	for _, c := range []struct {
		version, other string
		want           bool
	}{
		{version: "0.10.0", other: "0.9.0", want: true},
		{version: "0.1.0", other: "0.1.0"},
		{version: "0.1.0+20260102.000000", other: "0.1.0+20260101.000000", want: true},
		{version: "0.1.0+20260102.000000", other: "0.2.0+20260101.000000"},
		{version: "0.1.0+20260102.000000", other: "0.1.0"},
		{version: "", other: "0.1.0"},
	} {
		if got := isNewer(c.version, c.other); got != c.want {
			t.Errorf("isNewer(%q, %q) = %v, want %v", c.version, c.other, got, c.want)
		}
	}
}
