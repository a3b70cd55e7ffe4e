// Package secret knows what must stay out of the store: keys and tokens, private spans, and the texts that the
// operator has redacted.
//
// Keys and tokens are found by the rules of gitleaks. Only the rules are used: the library's detector needs a
// WebAssembly runtime and archive readers, and compiles all of its rules before it looks at a byte.
package secret

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// Finding is a likely secret.
type Finding struct {
	Rule string // such as github-pat
	Text string
}

// rule is a rule of gitleaks, as its TOML file declares it.
type rule struct {
	ID          string
	Regex       string
	Path        string
	SecretGroup int
	Entropy     float64
	Keywords    []string
	Allowlists  []allowlist
}

// allowlist describes text that matches a rule and is not a secret.
type allowlist struct {
	RegexTarget string
	Paths       []string
	Regexes     []string
	Stopwords   []string
}

// extraRules covers what people paste into a prompt and gitleaks has no rule for.
var extraRules = []rule{
	{
		ID:       "url-password",
		Regex:    `\b[a-z][a-z0-9+]{1,20}://[^\s:/@]{0,64}:([^\s/@$<{*\[][^\s/@]{5,127})@`,
		Keywords: []string{"://"},
	},
	{ID: "bearer-token", Regex: `(?i)\bbearer\s+([\w.~+/-]{20,}=*)`, Entropy: 3.5, Keywords: []string{"bearer"}},
	{ID: "model-api-key", Regex: `\b(sk-[\w-]{20,})`, Entropy: 3.5, Keywords: []string{"sk-"}},
}

// rules returns every rule, loading them on first use.
var rules = sync.OnceValue(loadRules)

func loadRules() []rule {
	var config struct {
		Allowlist allowlist
		Rules     []rule
	}
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &config); err != nil {
		panic(err)
	}

	// A rule or an exception that depends on the name of a file never applies here.
	all := slices.DeleteFunc(config.Rules, func(r rule) bool { return r.Path != "" })
	all = append(all, extraRules...)
	config.Allowlist.Paths = nil
	for i := range all {
		all[i].Allowlists = slices.DeleteFunc(all[i].Allowlists, func(a allowlist) bool { return len(a.Paths) > 0 })
		all[i].Allowlists = append(all[i].Allowlists, config.Allowlist)
	}

	// The generic rule comes last, so that a secret is named by its specific rule.
	slices.SortStableFunc(all, func(a, b rule) int {
		return cmp.Compare(strings.Count(a.ID, "generic"), strings.Count(b.ID, "generic"))
	})
	return all
}

// compiled maps the source of a regular expression to its *regexp.Regexp.
var compiled sync.Map

// pattern compiles a regular expression on first use.
func pattern(source string) *regexp.Regexp {
	known, found := compiled.Load(source)
	if !found {
		known, _ = compiled.LoadOrStore(source, regexp.MustCompile(source))
	}
	return known.(*regexp.Regexp)
}

// Find returns each likely secret of a text once.
func Find(text string) []Finding {
	if !mayHoldSecret(text) {
		return nil
	}
	var found []Finding
	seen := map[string]bool{}
	byRule := stretches(text)
	for _, i := range slices.Sorted(maps.Keys(byRule)) {
		r := rules()[i]
		for _, stretch := range byRule[i] {
			for _, secret := range r.secretsIn(text[stretch.Start:stretch.End]) {
				if !seen[secret] {
					found = append(found, Finding{Rule: r.ID, Text: secret})
					seen[secret] = true
				}
			}
		}
	}
	return found
}

func (r rule) secretsIn(stretch string) (secrets []string) {
	if !r.mayMatchIn(stretch) {
		return nil
	}
	for _, groups := range pattern(r.Regex).FindAllStringSubmatch(stretch, -1) {
		if secret := r.secretOf(groups); secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

const shortestSecret = 8

// mayHoldSecret lets plain prose skip the rules. A secret is a long word with a digit, a capital or an @ after its
// first character.
func mayHoldSecret(text string) bool {
	for word := range strings.FieldsSeq(text) {
		if len(word) >= shortestSecret && strings.ContainsFunc(word[1:], isRareInProse) {
			return true
		}
	}
	return false
}

func isRareInProse(r rune) bool { return ('0' <= r && r <= '9') || ('A' <= r && r <= 'Z') || r == '@' }

// secretOf returns the secret in a match, or nothing if the match is harmless.
func (r rule) secretOf(groups []string) string {
	match := groups[0]
	firstGroup := cmp.Or(groups[max(1, r.SecretGroup):]...) // the first that is not empty
	secret := cmp.Or(firstGroup, match)
	if entropy(secret) <= r.Entropy {
		return ""
	}
	if slices.ContainsFunc(r.Allowlists, func(a allowlist) bool { return a.allows(secret, match) }) {
		return ""
	}
	return strings.TrimSpace(secret)
}

func (a allowlist) allows(secret, match string) bool {
	lower := strings.ToLower(secret)
	target := secret
	if a.RegexTarget != "" {
		target = match
	}
	return slices.ContainsFunc(a.Stopwords, func(word string) bool { return strings.Contains(lower, word) }) ||
		slices.ContainsFunc(a.Regexes, func(source string) bool { return pattern(source).MatchString(target) })
}

// entropy returns a text's Shannon entropy, in bits per byte.
func entropy(text string) (bits float64) {
	var counts [256]float64
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, count := range counts {
		if share := count / float64(len(text)); share > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}

// Mask replaces each likely secret with a mark.
func Mask(text, mark string) string {
	found := Find(text)
	if found == nil {
		return text
	}
	// The longest go first, since one secret may contain another.
	slices.SortFunc(found, func(a, b Finding) int { return cmp.Compare(len(b.Text), len(a.Text)) })
	var pairs []string
	for _, finding := range found {
		pairs = append(pairs, finding.Text, mark)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
