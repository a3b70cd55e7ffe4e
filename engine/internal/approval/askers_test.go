package approval

import (
	"testing"
	"time"

	"mimir/store"
)

func TestWhichAskersAreHeldReleasedOrWithdrawn(t *testing.T) {
	const patience, held, released = time.Minute, "held", "released"
	now := time.Now()
	aWhileAgo := now.Add(-2 * patience)
	hook := store.Ask{Kind: store.AskPermission, OwnPrompt: true}
	meanwhile := store.Ask{Kind: store.AskPermission, OwnPrompt: true, PromptShown: store.PromptMeanwhile}
	afterwards := store.Ask{Kind: store.AskPermission, OwnPrompt: true, PromptShown: store.PromptAfterwards}
	waiting := func(ask store.Ask, since time.Time) asker { return asker{Ask: ask, askedAt: since, openWaits: 1} }

	for _, c := range []struct {
		name         string
		asker        asker
		consoles     int
		lastKeypress time.Time
		want         string
	}{
		{name: "no events, at an open console", asker: waiting(hook, now), consoles: 1, want: held},
		{name: "no events, with no console", asker: waiting(hook, now), want: leftToOwnPrompt},
		{name: "no events, at a forgotten console", asker: waiting(hook, aWhileAgo), consoles: 1, want: leftToOwnPrompt},
		{name: "no events, while typing", asker: waiting(hook, aWhileAgo), consoles: 1, lastKeypress: now, want: held},
		{name: "no events, and gone", asker: asker{Ask: hook, waitedAt: aWhileAgo}, want: askerGone},
		{name: "a question that is polled rarely", asker: asker{waitedAt: aWhileAgo}, want: held},
		{name: "a question that was abandoned", asker: asker{waitedAt: now.Add(-time.Hour)}, want: askerGone},

		{name: "meanwhile, for a day", asker: waiting(meanwhile, now.Add(-24*time.Hour)), consoles: 1, want: held},
		{name: "meanwhile, with no console", asker: waiting(meanwhile, now), want: released},
		{name: "afterwards, with nobody typing", asker: waiting(afterwards, now), consoles: 1, want: released},
		{name: "afterwards, while typing", asker: waiting(afterwards, now), consoles: 1, lastKeypress: now, want: held},
		{
			name: "afterwards, near its hook's limit", consoles: 1, lastKeypress: now, want: released,
			asker: waiting(afterwards, now.Add(-10*time.Minute)),
		},
		{name: "being decided", asker: asker{Ask: afterwards, deciders: 1}, want: held},
		{name: "released long ago", asker: asker{Ask: afterwards, releasedAt: aWhileAgo}, want: released},
		{name: "left by itself", asker: asker{Ask: meanwhile, releasedAt: aWhileAgo, leftByItself: true}, want: askerGone},
		{
			name: "left by itself, and still blocked", want: released,
			asker: asker{Ask: meanwhile, releasedAt: aWhileAgo, leftByItself: true, wasSeenBlocked: true},
		},
	} {
		p := presence{
			patience: patience, consoles: c.consoles, lastKeypress: c.lastKeypress, askers: map[string]*asker{"id": &c.asker},
		}
		got, isWithdrawn := p.review().stale["id"]
		if !isWithdrawn {
			got = map[bool]string{false: held, true: released}[c.asker.isReleased()]
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

// heldSubagent returns a subagent's asker, which is held at a console at which nobody types.
func heldSubagent(askedAt time.Time) (*asker, *presence) {
	ask := store.Ask{Kind: store.AskPermission, OwnPrompt: true, PromptShown: store.PromptMeanwhile, Subagent: true}
	a := &asker{Ask: ask, askedAt: askedAt, openWaits: 1}
	return a, &presence{patience: time.Minute, consoles: 1, askers: map[string]*asker{"id": a}}
}

func TestASubagentIsReleasedOnlyIfItShowsNoPrompt(t *testing.T) {
	askedAt := time.Now().Add(-time.Minute)
	for name, c := range map[string]struct {
		isBlocked    bool
		probedAfter  time.Duration
		wantReleased bool
	}{
		"it shows its prompt":           {true, 2 * confirmationTime, false},
		"its prompt may be on the way":  {false, confirmationTime / 2, false},
		"its prompt has failed to show": {false, 2 * confirmationTime, true},
	} {
		a, p := heldSubagent(askedAt)
		a.noteProbe(c.isBlocked, time.Time{}, askedAt.Add(c.probedAfter))
		p.review()
		if a.isReleased() != c.wantReleased {
			t.Errorf("%s: got released %v, want %v", name, a.isReleased(), c.wantReleased)
		}
	}
}

func TestThePromptOfOneSubagentDoesNotAnswerAnother(t *testing.T) {
	askedAt := time.Now().Add(-time.Minute)
	a, _ := heldSubagent(askedAt)
	for i, isBlocked := range []bool{false, true, false} { // the other's prompt comes and goes
		probedAt := askedAt.Add(time.Duration(i+2) * confirmationTime)
		if a.noteProbe(isBlocked, time.Time{}, probedAt) {
			t.Errorf("probe %d: got the request withdrawn, want it to stay", i)
		}
	}
}
