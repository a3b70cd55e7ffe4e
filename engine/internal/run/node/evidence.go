package node

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// evidence is the reply of a node with evidence_required.
type evidence struct {
	Claims  []claim
	Sources []struct {
		Locator    string
		SourceType string `json:"source_type"`
	}
}

type claim struct {
	Text       string
	WitnessID  string   `json:"witness_id"`
	WitnessIDs []string `json:"witness_ids"`
	Span       *struct{ Start, End *int }
}

const evidenceShape = `{"claims":[{"text","witness_id","span":{"start","end"}}],"sources":[{"locator","source_type"}]}`

// checkEvidence checks that each span lies within its witness, and returns the ids of the witnesses that the reply
// cites. Whether a span supports its claim is not judged. A fault in the reply is a transient error, since another
// reply may do better: a node with config.retry asks again.
func (services Services) checkEvidence(ctx context.Context, reply any) (cited []string, err error) {
	claims, err := parseClaims(reply)
	if err != nil {
		return nil, err
	}

	contents := map[string]string{} // by the id of the witness
	for i, claim := range claims {
		witnesses, fault := claim.witnesses()
		if fault != "" {
			return nil, op.Transientf(api.CodeBadEvidence, "claim %d %s", i, fault)
		}
		start := *claim.Span.Start
		end := *claim.Span.End
		for _, id := range witnesses {
			if contents[id] == "" {
				contents[id], err = services.witnessContent(ctx, id)
				if err != nil {
					return nil, err
				}
				cited = append(cited, id)
			}
			if content := contents[id]; !onBoundary(content, start) || !onBoundary(content, end) {
				return nil, op.Transientf(api.CodeSpanOutOfRange,
					"claim %d cites bytes %d to %d, which are not whole characters within the %d bytes of its witness",
					i, start, end, len(content))
			}
		}
	}
	return cited, nil
}

// parseClaims returns the claims of a reply, after checking the reply's shape and its sources.
func parseClaims(reply any) ([]claim, error) {
	var parsed evidence
	err := json.Unmarshal(jsonval.Encode(reply), &parsed)
	if err != nil || len(parsed.Claims) == 0 || len(parsed.Sources) == 0 {
		return nil, op.Transientf(api.CodeBadEvidence,
			"evidence is required, so the reply must be %s with at least one claim and one source", evidenceShape)
	}
	for i, source := range parsed.Sources {
		if strings.TrimSpace(source.Locator) == "" || strings.TrimSpace(source.SourceType) == "" {
			return nil, op.Transientf(api.CodeBadEvidence, "source %d needs a locator and a source_type", i)
		}
	}
	return parsed.Claims, nil
}

// witnessContent returns the text of a witness. An unknown id is a transient error, since the model wrote the id.
func (services Services) witnessContent(ctx context.Context, id string) (string, error) {
	source, err := services.Witness(ctx, id)
	if err != nil {
		failure := op.AsError(err, api.CodeBadEvidence)
		failure.Transient = failure.Code == api.CodeWitnessNotFound
		return "", failure
	}
	return source.Content, nil
}

// witnesses returns the ids that a claim cites. If the claim is incomplete, fault says how.
func (c claim) witnesses() (ids []string, fault string) {
	ids = slices.Concat(c.WitnessIDs, []string{c.WitnessID})
	ids = slices.DeleteFunc(ids, func(id string) bool { return strings.TrimSpace(id) == "" })
	switch {
	case strings.TrimSpace(c.Text) == "":
		fault = "has no text"
	case len(ids) == 0:
		fault = "names no witness_id (WITNESS_BINDING_REQUIRED)"
	case c.Span == nil:
		fault = "has no span (WITNESS_SPAN_REQUIRED)"
	case c.Span.Start == nil || c.Span.End == nil || *c.Span.Start < 0 || *c.Span.Start >= *c.Span.End:
		fault = "needs a span whose start is before its end (WITNESS_SPAN_INVALID)"
	}
	return ids, fault
}

// onBoundary reports whether an offset is the start of a character, or the end of the text.
func onBoundary(text string, offset int) bool {
	return offset == len(text) || (offset < len(text) && utf8.RuneStart(text[offset]))
}
