package node

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

func TestEvidenceMustCiteWholeCharactersOfAWitness(t *testing.T) {
	services := Services{Witness: func(_ context.Context, id string) (source receipt.Source, err error) {
		if id != "w" {
			return source, op.Errorf(api.CodeWitnessNotFound, "no such witness")
		}
		source.Content = "aé"
		return source, nil
	}}
	for claim, want := range map[string]string{
		`"witness_id":"w","span":{"start":0,"end":3}`: "[w] <nil>",
		`"witness_id":"w","span":{"start":0,"end":2}`: "not whole characters",
		`"witness_id":"w","span":{"start":0,"end":4}`: "not whole characters",
		`"witness_id":"w","span":{"start":1,"end":1}`: "WITNESS_SPAN_INVALID",
		`"witness_id":"x","span":{"start":0,"end":1}`: "no such witness",
		`"witness_id":"w"`:                            "WITNESS_SPAN_REQUIRED",
		`"span":{"start":0,"end":1}`:                  "WITNESS_BINDING_REQUIRED",
	} {
		text := `{"claims":[{"text":"t",` + claim + `}],"sources":[{"locator":"l","source_type":"s"}]}`
		reply, err := jsonval.Decode([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(services.checkEvidence(t.Context(), reply)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %q", claim, got, want)
		}
	}
}
