package settings

import (
	"fmt"
	"strings"
	"testing"

	"mimir/engine/host/tomledit"
)

func TestAgentsAreReadAsPeopleWriteThem(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"[agents.goose]\ncommand = ['goose', 'acp']", `map["goose":{["goose" "acp"] []}]`},
		{"[agents.Goose]\ncommand = \"goose acp 'a b'\"", `map["goose":{["goose" "acp" "a b"] []}]`},
		{"[agents.x]\ncommand = 'bin/x'\nargs = ['-v']\nenv = {N = 1}", `map["x":{["/base/bin/x" "-v"] ["N=1"]}]`},
		{"[agents.claude]\ncommand = 'adapter'", `map["claude-code":{["adapter"] []}]`},
		{"[agents.x]\ncommand = 'a | b'", "is not one plain command"},
		{"[agents.x]\ncommand = [1]", "must be a text, or a list of texts"},
		{"[agents.x]\nargs = ['-v']", "[agents.x] needs a command"},
		{"[agents.x]\ncommand = 'x'\nmodel = 'm'", "other settings go above the first table"},
		{"[agents.mimir]\ncommand = 'x'", "needs another name"},
		{"[agents]\nx = 'x'", "each agent needs a table of its own"},
	} {
		table, err := tomledit.Parse(c.text)
		if err != nil {
			t.Fatal(err)
		}
		agents, err := readAgents(table[agentsKey], "/base")
		got := fmt.Sprintf("%q", agents)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}
