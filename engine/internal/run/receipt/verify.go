package receipt

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/store"
)

// maxFindings is how many alterations a verdict spells out.
const maxFindings = 20

// audit collects what is wrong with one bundle.
type audit struct {
	api.Bundle
	keys       *Keys
	findings   []string
	missingKey error
	redacted   int

	// These sum up the entries so far, which the bundle need not hold.
	references dependencies
	entries    int
	nextSeq    int
	lastTag    store.Tag
	hasEnd     bool
	// decisions does the same for the approvals.
	decisions []decision
}

// Verify checks every part of a bundle, and names each that was altered.
func (k *Keys) Verify(b api.Bundle) api.Verdict {
	a := &audit{Bundle: b, keys: k}
	a.checkHead()
	for _, e := range b.Entries {
		a.references.add(e)
		a.checkEntry(e)
	}
	return a.verdict()
}

func (a *audit) checkHead() {
	const head = "the run's identity or its input"
	isSigned := a.checkSigned(head, a.RunTag, headMessage(a.Run, a.Request), a.Request)
	if isSigned && citationsOf(a.Request).Version != a.Run.Version {
		a.report("%s was altered", head)
	}
	a.lastTag = a.RunTag
}

// verdict checks the rest, once the head and every entry are checked.
func (a *audit) verdict() api.Verdict {
	b := a.Bundle
	for _, approval := range b.Approvals {
		a.checkApproval(approval)
	}
	a.checkReceipt()
	a.checkReferences()
	verdict := api.Verdict{
		RunID:     b.Run.ID,
		State:     api.Verified,
		Outcome:   b.Run.Status,
		Key:       keyID(b.RunTag),
		Receipt:   b.Receipt.Tag.String(),
		Entries:   a.entries,
		Approvals: len(a.decisions),
		Witnesses: len(b.Witnesses),
		Redacted:  a.redacted,
		Findings:  []string{},
	}
	if more := len(a.findings) - maxFindings; more > 0 {
		a.findings = append(a.findings[:maxFindings], fmt.Sprintf("and %d more", more))
	}
	switch {
	case len(a.findings) > 0:
		verdict.State = api.Altered
		verdict.Findings = a.findings
	case a.missingKey != nil:
		verdict.State = api.Unverifiable
		verdict.Findings = []string{a.missingKey.Error()}
	case !b.Run.Status.Ended():
		verdict.State = api.IntactSoFar
	}
	return verdict
}

func (a *audit) checkApproval(row store.ApprovalRow) {
	decided := decisionOf(row)
	a.decisions = append(a.decisions, decided)
	a.checkSigned(describeApproval(decided), row.Tag, approvalMessage(row), row.Request, row.Answer)
}

// report adds a finding, unless it is a repeat. Past maxFindings, findings are only counted, so it does not look.
func (a *audit) report(format string, args ...any) {
	finding := fmt.Sprintf(format, args...)
	if len(a.findings) > maxFindings || !slices.Contains(a.findings, finding) {
		a.findings = append(a.findings, finding)
	}
}

// checkSigned checks a part's own tag, and the tag of each text in it that was redacted. It reports false if the
// part was altered. A key that is not loaded is noted for the verdict, and is no alteration.
func (a *audit) checkSigned(part string, tag store.Tag, message []byte, texts ...store.Text) bool {
	for _, text := range texts {
		if text.Was != "" {
			a.redacted++
		}
	}
	err := a.keys.checkWithTexts(tag, message, texts...)
	if errors.Is(err, errMismatch) {
		a.report("%s was altered", part)
		return false
	}
	a.missingKey = cmp.Or(a.missingKey, err)
	return true
}

// checkEntry checks an entry against the stored tag before it, so that a
// fault shows where it is and not at every entry after.
func (a *audit) checkEntry(e store.Entry) {
	switch {
	case e.Seq > a.nextSeq:
		a.report("log entry %d is missing, before %s", a.nextSeq, describeEntry(e))
	case e.Seq < a.nextSeq:
		a.report("%s is out of order", describeEntry(e))
	default:
		a.checkSigned(describeEntry(e), e.Tag, appendEntryMessage(nil, a.lastTag, e), e.Payload)
	}
	a.entries++
	a.nextSeq = e.Seq + 1
	a.lastTag = e.Tag
	a.hasEnd = a.hasEnd || e.Kind == "end"
}

func describeEntry(e store.Entry) string {
	if e.Step == "" {
		return fmt.Sprintf("log entry %d (the run's %s)", e.Seq, e.Kind)
	}
	return fmt.Sprintf("log entry %d (the %s of step %q)", e.Seq, e.Kind, e.Step)
}

func describeApproval(d decision) string { return fmt.Sprintf("%.17s (at step %q)", d.ID, d.Step) }

func (a *audit) checkReceipt() {
	if a.Receipt.Tag == nil && a.Receipt.Seal == nil {
		if a.Run.Status.Ended() || a.hasEnd {
			a.report("the receipt is missing")
		}
		return
	}
	var sealed seal
	if json.Unmarshal(a.Receipt.Seal, &sealed) != nil || sealed.RunID != a.Run.ID {
		a.report("the receipt was altered")
		return
	}
	if !a.checkSigned("the receipt", a.Receipt.Tag, sealMessage(a.Receipt.Seal)) {
		return
	}

	if sealed.Outcome != outcomeOf(a.Run.Progress) || a.Run.Hold != "" {
		a.report("the run's outcome or its totals were altered; the receipt says that it %s", sealed.Outcome.Status)
	}
	if sealed.Entries != a.entries {
		a.report("the log has %d entries, and the receipt says %d", a.entries, sealed.Entries)
	} else if !bytes.Equal(sealed.LastTag, a.lastTag) {
		a.report("the log does not end where the receipt says")
	}
	a.compareApprovals(sealed.Approvals)
}

// compareApprovals finds what an approval's own tag cannot show: that it was
// removed, added, or put back as it once was.
func (a *audit) compareApprovals(sealed []decision) {
	stored := map[string]decision{}
	for _, approval := range a.decisions {
		stored[approval.ID] = approval
	}
	for _, want := range sealed {
		if have, found := stored[want.ID]; !found {
			a.report("%.17s is missing", want.ID)
		} else if have != want {
			a.report("%s was altered", describeApproval(want))
		}
	}
	if len(a.decisions) > len(sealed) {
		a.report("there are %d approvals, and the receipt says %d", len(a.decisions), len(sealed))
	}
}

// checkReferences checks that the bundle has every approval, spec and witness that the log names.
func (a *audit) checkReferences() {
	for _, id := range a.references.approvals {
		if !slices.ContainsFunc(a.decisions, func(d decision) bool { return d.ID == id }) {
			a.report("%.17s is missing", id)
		}
	}
	a.checkSpecs(sortedSet(append(a.references.versions, a.Run.Version)))
	a.checkWitnesses(sortedSet(a.references.witnesses))
}

// checkSpecs checks that the bundle has the specs with these versions, unaltered, and no others.
func (a *audit) checkSpecs(versions []string) {
	for _, version := range versions {
		if !slices.ContainsFunc(a.Specs, func(s store.Spec) bool { return s.Version == version }) {
			a.report("the spec %s is missing", version)
		}
	}
	for _, s := range a.Specs {
		if jsonval.DigestOf([]byte(s.JSON)) != s.Version || !slices.Contains(versions, s.Version) {
			a.report("the spec %s was altered", s.Version)
		}
	}
}

// checkWitnesses checks that the bundle has the witnesses with these ids, unaltered, and no others.
func (a *audit) checkWitnesses(ids []string) {
	for _, id := range ids {
		if !slices.ContainsFunc(a.Witnesses, func(w store.Witness) bool { return w.ID == id }) {
			a.report("%s is missing", id)
		}
	}
	for _, w := range a.Witnesses {
		// A witness does not name its key, so it cannot be judged while any key is missing.
		isAltered := a.missingKey == nil && !a.keys.isAuthentic(w)
		if isAltered || !slices.Contains(ids, w.ID) {
			a.report("%s was altered", w.ID)
		}
	}
}
