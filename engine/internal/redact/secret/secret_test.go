package secret

import (
	"strings"
	"testing"
)

func TestAMatcherFindsEverySpellingAndNothingElse(t *testing.T) {
	for _, c := range []struct{ secret, text, want string }{
		{"nothing123", `C:\nothing123`, `C:\[REDACTED]`},
		{"41abc", "100%41abc", "100%[REDACTED]"},
		{"pa%41ss", "x=pa%2541ss&y", "x=[REDACTED]&y"},
		{`a+b"c`, `"a+b\\\"c"`, `"[REDACTED]"`},
		{`a+b"c`, "?a+b%22c", "?[REDACTED]"},
		{"c++ build", "the c build", "the c build"},
		{"ΟΔΟΣ Αθηνάς", "στην οδος  αθηνα\u0301ς.", "στην [REDACTED]."},
		{"key 🔑 one", `key\n\ud83d\udd11 ONE!`, "[REDACTED]!"},
		{"cafe", "cafe\u0301 cafe", "cafe\u0301 [REDACTED]"},
		{"4839", "run-0a4839bc12de has pin 4839", "run-0a4839bc12de has pin [REDACTED]"},
		{strings.Repeat("long ", 2000), "<" + strings.Repeat("LONG\n", 1999) + "long>", "<[REDACTED]>"},
	} {
		matcher := NewMatcher([]byte("key"))
		matcher.Add(matcher.Digests(c.secret)...)
		if got := Erase(c.text, matcher.Find(c.text)); got != c.want {
			t.Errorf("%.20q in %.40q: got %.40q, want %q", c.secret, c.text, got, c.want)
		}
	}
}

func TestPiecesAreFoundOnlyBesideACut(t *testing.T) {
	const lead = "a preview that was long enough to cut: "
	var pieces Pieces
	pieces.Add("the spare key is under the third flower pot")
	for text, want := range map[string]string{
		lead + "the spare k…":                   lead + "[REDACTED]…",
		lead + "the spare… and then some":       lead + "the spare… and then some",
		"the spare…":                            "the spare…",
		"…third flower pot, he said":            "…[REDACTED], he said",
		"…key is under the third flo… (#3)":     "…[REDACTED]… (#3)",
		"well…third flower pot, or was it two?": "well…third flower pot, or was it two?",
	} {
		if got := Erase(text, pieces.Find(text)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyTokensThatNameThemselvesAreMasked(t *testing.T) {
	// Each is in two parts so that no scanner takes this file for a leak.
	for _, token := range []string{
		"AKIA" + "QYLPMN5HHHFPZAM2",
		"xoxb-" + "2837465019-5647382910564-Zk3Qw8Lr2Vb7Nx5Md9Tc4Yh1",
		"sk_live_" + "4eC39HqLyjWDarjtT1zdp7dc",
		"glpat-" + "x7Kq2Lw9ZtB4nVc8KdY3",
		"sk-proj-" + "R7mXq2Lw9ZtB4nVc8KdY3sHf6JpA1eUg",
		"-----BEGIN " + "PRIVATE KEY-----\n" + strings.Repeat("MIIEvQIBADANBgkq", 6) + "\n-----END PRIVATE KEY-----",
	} {
		for _, around := range []string{"(%s)", "use %s.", `"line\n%s"`, "KEY=%s"} {
			text := strings.Replace(around, "%s", token, 1)
			if got, want := WithoutTokens(text), strings.Replace(around, "%s", Mark, 1); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
	for _, text := range []string{
		"discord client id = 123456789012345678", "s.replaceRecordAndReindexIt(r)", "task-3f786850e387550fdab836ed7e6dc881",
		"api_key = 9fQ2xLr7Vb3Nw8Kd", "9b1deb4d-3b7d-4bad-9bdd-2b0d7b3dcb6d",
	} {
		if got := WithoutTokens(text); got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	}
}
