package rules

import (
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/store"
)

func describeAll(rules []store.Rule) string {
	var descriptions []string
	for _, rule := range rules {
		descriptions = append(descriptions, strings.TrimSuffix(api.DescribeRule(rule), api.GuardedSuffix))
	}
	return strings.Join(descriptions, ", ")
}

func TestEachOfferAllowsTheCallThatItWasMadeFor(t *testing.T) {
	for _, c := range []struct{ folder, tool, input, exact, wider string }{
		{"", "Bash", commandInput("make test T=auth 2>&1"), "run make test T=auth", "run make test *"},
		{"", "bash", commandInput("cd ROOT && npm run lint -- --fix"), "run npm run lint -- --fix", "run npm run lint *"},
		{"", "Bash", commandInput("python3 -m pytest -x"), "run python3 -m pytest -x", "run python3 -m pytest *"},
		{"", "Bash", commandInput("git commit -m 'a b'"), "run git commit -m 'a b'", "run git commit *"},
		{"", "Bash", commandInput("go vet . | tail -1"), "Bash: exactly go vet . | tail -1", "run go vet *, run tail *"},
		{"", "Bash", commandInput("touch notes"), "run touch notes", "run touch *"},
		{"", "Bash", commandInput("uv run pytest -x"), "run uv run pytest -x", "run uv run pytest *"},
		{"", "Bash", commandInput("python3 -c pass"), "run python3 -c pass", ""},
		{"", "Bash", commandInput("echo $HOME"), "Bash: exactly echo $HOME", ""},
		{"", "Bash", commandInput("sudo make"), "Bash: exactly sudo make", ""},
		{"web", "Bash", commandInput("rm -r *"), "Bash: exactly rm -r *", ""},
		{"", "Bash", `{"command":"ls","sandbox":"off"}`, `Bash: exactly {"command":"ls","sandbox":"off"}`, ""},
		{"", "mcp__db__run", `{"command":"ls","timeout":5}`, `mcp__db__run: exactly {"command":"ls","timeout":5}`, ""},
		{"", "Edit", `{"file_path":"ROOT/web/app.ts"}`, "edit web/app.ts", "edit anything in the project"},
		{"web", "write", `{"path":"new.ts"}`, "edit web/new.ts", "edit anything under web/"},
		{"web", "Read", `{"file_path":"../docs/a.md"}`, "read docs/a.md", "read anything under docs/"},
		{"", "WebFetch", `{"url":"https://go.dev/x"}`, `WebFetch: exactly {"url":"https://go.dev/x"}`, "fetch go.dev"},
		{"", "WebSearch", `null`, "WebSearch: exactly {}", "call WebSearch"},
	} {
		s := newShop(t)
		request := s.request(c.folder, c.tool, c.input)
		offers := Offers(request)
		if exact, wider := describeAll(offers[0].Exact), describeAll(offers[0].Wider); exact != c.exact || wider != c.wider {
			t.Errorf("%s: got the offers %q and %q, want %q and %q", c.input, exact, wider, c.exact, c.wider)
		}
		for _, offer := range offers {
			for _, rules := range [][]store.Rule{offer.Exact, offer.Wider} {
				s.set.Rules = nil
				s.store(rules...)
				if len(rules) > 0 {
					s.want(api.EffectAllow, request)
				}
			}
		}
	}
}

func TestEachScopeOfAnOfferReachesAsFarAsItSays(t *testing.T) {
	s := newShop(t)
	asked := s.request("web", "Bash", commandInput("make clean"))
	inOtherSession := s.request("web", "Bash", commandInput("make clean"))
	inOtherSession.Ask.Session = "s2"
	others := []store.Request{
		inOtherSession,
		s.request("", "Bash", commandInput("make clean")),
		newShop(t).request("", "bash", commandInput("make clean")),
	}
	want := map[api.Scope]string{
		api.ScopeFolder: "allow ask ask", api.ScopeSession: "ask allow ask",
		api.ScopeProject: "allow allow ask", api.ScopeEverywhere: "allow allow allow",
	}
	offers := Offers(asked)
	if len(offers) != len(want) || offers[0].Scope != api.ScopeFolder {
		t.Fatalf("got the offers %+v, want four scopes with the folder first", offers)
	}
	for _, offer := range offers {
		var got []string
		for _, request := range others {
			got = append(got, string(Set{Rules: offer.Exact}.Decide(request).Effect))
		}
		if strings.Join(got, " ") != want[offer.Scope] {
			t.Errorf("%s: got %v, want %s", offer.Scope, got, want[offer.Scope])
		}
	}
}

func TestNoRuleIsOffered(t *testing.T) {
	for name, change := range map[string]func(*store.Request){
		"a gate":                        func(r *store.Request) { r.Ask = nil },
		"a question":                    func(r *store.Request) { r.Ask.Kind = api.AskConfirm },
		"a call from no known folder":   func(r *store.Request) { r.Ask.Home = "" },
		"a call that was interrupted":   func(r *store.Request) { r.Ask.Again = true },
		"a call that a rule asks about": func(r *store.Request) { r.Ask.AskingRule = 3 },
	} {
		request := newShop(t).request("", "Bash", commandInput("ls"))
		change(&request)
		if got := Offers(request); len(got) != 0 {
			t.Errorf("%s: got %+v, want no offers", name, got)
		}
	}
}

func TestWhatWasApprovedAgainAndAgainIsSuggested(t *testing.T) {
	s := newShop(t)
	s.add("allow run make *")
	var history []api.Approval
	decide := func(status store.ApprovalStatus, by string, lines ...string) {
		for _, line := range lines {
			request := s.request("", "Bash", commandInput(line))
			history = append(history, api.Approval{Status: status, DecidedBy: by, Request: request})
		}
	}
	decide(api.ApprovalApproved, "console", "go test ./a", "go test ./b", "go test ./b 2>&1", "go vet", "go vet")
	decide(api.ApprovalApproved, "console", "make a", "make a", "make a", "git push", "git push", "git push")
	decide(api.ApprovalRejected, "console", "git push --force")
	decide(api.ApprovalApproved, "rule 9", "npm test", "npm test", "npm test")
	decide(api.ApprovalWithdrawn, "", "cargo test", "cargo test", "cargo test")

	got := s.set.Suggest(history)
	if len(got) != 1 || got[0].Accept.Pattern != "go test *" || got[0].Approvals != 3 {
		t.Errorf("got %+v, want only go test *, from 3 approvals", got)
	}
}
