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

// evidence is the reply of a node that requires it.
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

// checkEvidence returns the witnesses that a reply cites, once each span is
// known to lie in one. Whether a span supports its claim is not judged. Another
// reply may do better, so a node with retry settings asks again.
func (services Services) checkEvidence(ctx context.Context, reply any) (cited []string, err error) {
	var e evidence
	if json.Unmarshal(jsonval.Encode(reply), &e) != nil || len(e.Claims) == 0 || len(e.Sources) == 0 {
		return nil, op.Transientf(api.CodeBadEvidence, "evidence is required, so the reply must be %s with at least one of each", evidenceShape)
	}
	for i, source := range e.Sources {
		if strings.TrimSpace(source.Locator) == "" || strings.TrimSpace(source.SourceType) == "" {
			return nil, op.Transientf(api.CodeBadEvidence, "source %d needs a locator and a source_type", i)
		}
	}
	contents := map[string]string{}
	for i, c := range e.Claims {
		witnesses, fault := c.witnesses()
		if fault != "" {
			return nil, op.Transientf(api.CodeBadEvidence, "claim %d %s", i, fault)
		}
		for _, id := range witnesses {
			if contents[id] == "" {
				source, err := services.Witness(ctx, id)
				if err != nil {
					failure := op.AsError(err, api.CodeBadEvidence)
					failure.Transient = failure.Code == api.CodeWitnessNotFound
					return nil, failure
				}
				contents[id], cited = source.Content, append(cited, id)
			}
			if content := contents[id]; !onBoundary(content, *c.Span.Start) || !onBoundary(content, *c.Span.End) {
				return nil, op.Transientf(api.CodeSpanOutOfRange, "claim %d cites bytes %d to %d, which are not whole characters within the %d bytes of its witness",
					i, *c.Span.Start, *c.Span.End, len(content))
			}
		}
	}
	return cited, nil
}

func (c claim) witnesses() (ids []string, fault string) {
	ids = slices.DeleteFunc(append(c.WitnessIDs, c.WitnessID), func(id string) bool { return strings.TrimSpace(id) == "" })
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

func onBoundary(text string, offset int) bool {
	return offset == len(text) || offset < len(text) && utf8.RuneStart(text[offset])
}
