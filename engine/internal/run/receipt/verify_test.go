package receipt

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/store"
)

const testSpec = `{"name":"g"}`

func newKeys(t *testing.T) *Keys {
	t.Helper()
	keys, err := OpenKeys(t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

// signedBundle returns a completed run of one step, with a spec, an approval and a witness.
func signedBundle(n *Notary) api.Bundle {
	at := time.UnixMilli(1_700_000_000_000)
	version := jsonval.DigestOf([]byte(testSpec))
	const source = `{"content":"a source"}`
	witness := store.Witness{ID: WitnessPrefix + n.Digest([]byte(source)), JSON: source}
	approval := store.ApprovalRow{
		ID:      "approval-1",
		RunID:   "run-1",
		Step:    "a",
		Request: store.NewText(`"may I?"`),
		Status:  store.ApprovalApproved,
	}
	approval.Tag = n.sign(approvalMessage(approval))

	b := api.Bundle{
		Run:     store.Run{ID: "run-1", Graph: "g", Version: version, CreatedAt: at},
		Request: store.NewText(`{"version":"` + version + `","input":"hello"}`),
		Specs:   []store.Spec{{Version: version, JSON: testSpec}},
		Entries: []store.Entry{
			{Seq: 0, Kind: "start", Step: "a", At: at, Facts: `{}`},
			{
				Seq: 1, Kind: "finish", Step: "a", At: at, Facts: `{"approval":"approval-1"}`,
				Payload: store.NewText(`{"witnesses":["` + witness.ID + `"]}`),
			},
			{Seq: 2, Kind: "end", At: at, Facts: `{}`},
		},
		Approvals: []store.ApprovalRow{approval},
		Witnesses: []store.Witness{witness},
	}
	b.Run.Status = store.RunCompleted
	b.RunTag = n.Begin(b.Run, b.Request)

	statement := n.Draft(b.Run, len(b.Entries), n.Link(b.RunTag, b.Entries)).statement
	statement.Approvals = []decision{decisionOf(approval)}
	b.Receipt = n.receiptOf(statement)
	return b
}

func TestEachAlteredPartIsNamed(t *testing.T) {
	n := New(nil, newKeys(t))
	intact := signedBundle(n)
	spec := "the spec " + intact.Run.Version
	witness := intact.Witnesses[0].ID
	const (
		head     = "the run's identity or its input was altered"
		finish   = `log entry 1 (the finish of step "a") was altered`
		approval = `approval-1 (at step "a") was altered`
	)
	cases := []struct {
		name  string
		alter func(*api.Bundle)
		want  []string
	}{
		{"graph", func(b *api.Bundle) { b.Run.Graph = "other" }, []string{head}},
		{"input", func(b *api.Bundle) { b.Request.Body += " " }, []string{head}},
		{"entry's text", func(b *api.Bundle) { b.Entries[1].Payload.Body += " " }, []string{finish}},
		{"entry's facts", func(b *api.Bundle) { b.Entries[1].Facts += " " }, []string{finish}},
		{"entry's time", func(b *api.Bundle) { b.Entries[1].At = time.UnixMilli(1) }, []string{finish}},
		{
			"text passed off as redacted",
			func(b *api.Bundle) {
				payload := &b.Entries[1].Payload
				payload.Was = payload.Digest()
				payload.Body += " "
			},
			[]string{finish},
		},
		{
			"first entry removed",
			func(b *api.Bundle) { b.Entries = b.Entries[1:] },
			[]string{
				`log entry 0 is missing, before log entry 1 (the finish of step "a")`,
				"the log has 2 entries, and the receipt says 3",
			},
		},
		{
			"last entry removed",
			func(b *api.Bundle) { b.Entries = b.Entries[:2] },
			[]string{"the log has 2 entries, and the receipt says 3"},
		},
		{
			"outcome",
			func(b *api.Bundle) { b.Run.Status = store.RunFailed },
			[]string{"the run's outcome or its totals were altered; the receipt says that it completed"},
		},
		{"receipt", func(b *api.Bundle) { b.Receipt.Tag[keyIDBytes]++ }, []string{"the receipt was altered"}},
		{"receipt removed", func(b *api.Bundle) { b.Receipt = store.Receipt{} }, []string{"the receipt is missing"}},
		{"approval", func(b *api.Bundle) { b.Approvals[0].DecidedBy = "somebody" }, []string{approval}},
		{
			"approval put back as it was signed before",
			func(b *api.Bundle) {
				b.Approvals[0].Status = store.ApprovalPending
				b.Approvals[0].Tag = n.sign(approvalMessage(b.Approvals[0]))
			},
			[]string{approval},
		},
		{"approval removed", func(b *api.Bundle) { b.Approvals = nil }, []string{"approval-1 is missing"}},
		{"spec", func(b *api.Bundle) { b.Specs[0].JSON = "{}" }, []string{spec + " was altered"}},
		{"spec removed", func(b *api.Bundle) { b.Specs = nil }, []string{spec + " is missing"}},
		{"witness", func(b *api.Bundle) { b.Witnesses[0].JSON = "{}" }, []string{witness + " was altered"}},
		{"witness removed", func(b *api.Bundle) { b.Witnesses = nil }, []string{witness + " is missing"}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			b := signedBundle(n)
			c.alter(&b)
			verdict := n.Verify(b)
			if verdict.State != api.Altered {
				t.Errorf("the signature state is %s, want %s", verdict.State, api.Altered)
			}
			if !slices.Equal(verdict.Findings, c.want) {
				t.Errorf("the findings are %q, want %q", verdict.Findings, c.want)
			}
		})
	}
}

func TestTheSignatureStateOfARunThatWasNotAltered(t *testing.T) {
	n := New(nil, newKeys(t))
	unfinished := signedBundle(n)
	unfinished.Run.Status = store.RunRunning
	unfinished.Entries = unfinished.Entries[:2]
	unfinished.Receipt = store.Receipt{}

	redacted := signedBundle(n)
	redacted.Request = n.Redact(redacted.Request, strings.Replace(redacted.Request.Body, "hello", "", 1))

	cases := []struct {
		name         string
		keys         *Keys
		bundle       api.Bundle
		want         string
		wantRedacted int
	}{
		{name: "ended", keys: n.Keys, bundle: signedBundle(n), want: string(api.Verified)},
		{name: "unfinished", keys: n.Keys, bundle: unfinished, want: string(api.IntactSoFar)},
		{name: "redacted", keys: n.Keys, bundle: redacted, want: string(api.Verified), wantRedacted: 1},
		{name: "another key", keys: newKeys(t), bundle: signedBundle(n), want: string(api.Unverifiable)},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			verdict := c.keys.Verify(c.bundle)
			if string(verdict.State) != c.want {
				t.Errorf("the signature state is %s (%q), want %s", verdict.State, verdict.Findings, c.want)
			}
			if verdict.Redacted != c.wantRedacted {
				t.Errorf("%d texts count as redacted, want %d", verdict.Redacted, c.wantRedacted)
			}
		})
	}
}

func TestARedactionDoesNotHideAnAlteration(t *testing.T) {
	n := New(nil, newKeys(t))
	b := signedBundle(n)
	body := b.Request.Body
	b.Request = n.Redact(b.Request, body)
	b.Request.Body += " "
	b.Request = n.Redact(b.Request, body)
	if got := n.Verify(b).State; got != api.Altered {
		t.Errorf("the signature state is %s, want %s", got, api.Altered)
	}
}
