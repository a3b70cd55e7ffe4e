package node

import (
	"fmt"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

// maxContradictions bounds the pairs, which grow with the square of the inputs.
const maxContradictions = 50_000

// verdict is the output of the joins that judge their inputs.
type verdict struct {
	quarantined                           bool
	kept, contradictions, minority, notes []any
}

func certify(config *graph.Join, inputs []input) (any, error) {
	if len(inputs) == 0 {
		return nil, op.Errorf(api.CodeNodeFailed, "a %s join needs at least one key in its inputs", config.Mode)
	}
	v := verdict{kept: []any{}, contradictions: []any{}, minority: []any{}, notes: []any{}}
	var err error
	switch config.Mode {
	case graph.JoinDedupe:
		err = v.dedupe(config.IdentityPath, inputs)
	case graph.JoinContradictions:
		err = v.contrast(config, inputs)
	case graph.JoinMinority:
		v.separateDissent(config.DissentPath, inputs)
	default:
		v.demandProof(config.RequiredFields, inputs)
	}
	certification := "pass"
	if v.quarantined {
		certification = "quarantine"
	}
	return map[string]any{
		"join": string(config.Mode), "certification": certification, "value": v.kept,
		"contradictions": v.contradictions, "minority_report": v.minority, "notes": v.notes,
	}, err
}

func (v *verdict) dedupe(path string, inputs []input) error {
	seen := map[string]bool{}
	for _, in := range inputs {
		identity := in.key
		if path != "" {
			found := at(in.value, path)
			if found == nil {
				return op.Errorf(api.CodeNodeFailed, "the input %q has nothing at the identity_path %q", in.key, path)
			}
			identity = jsonval.Text(found)
		}
		if !seen[identity] {
			seen[identity], v.kept = true, append(v.kept, in.value)
		}
	}
	return nil
}

func (v *verdict) contrast(config *graph.Join, inputs []input) error {
	type statement struct {
		key                string
		scope, time, claim any
	}
	var statements []statement
	for _, in := range inputs {
		s := statement{in.key, at(in.value, config.ScopePath), at(in.value, config.TimePath), at(in.value, config.ClaimPath)}
		if s.scope != nil && s.time != nil && s.claim != nil {
			statements = append(statements, s)
		}
	}
	for i, left := range statements {
		for _, right := range statements[i+1:] {
			if jsonval.Equal(left.scope, right.scope) && jsonval.Equal(left.time, right.time) && !jsonval.Equal(left.claim, right.claim) {
				v.contradictions = append(v.contradictions, map[string]any{
					"left": left.key, "right": right.key, "scope": left.scope, "time": left.time,
					"left_claim": jsonval.Text(left.claim), "right_claim": jsonval.Text(right.claim),
				})
			}
		}
		if len(v.contradictions) > maxContradictions {
			return op.Errorf(op.CodeTooLarge, "the inputs hold over %d contradicting pairs; join fewer at once", maxContradictions)
		}
	}
	v.kept, v.quarantined = values(inputs), config.Strict && len(v.contradictions) > 0
	return nil
}

func (v *verdict) separateDissent(path string, inputs []input) {
	for _, in := range inputs {
		if isTrueAt(in.value, path) {
			v.minority = append(v.minority, in.value)
		} else {
			v.kept = append(v.kept, in.value)
		}
	}
}

func (v *verdict) demandProof(required []string, inputs []input) {
	for _, in := range inputs {
		if flaw := proofFlaw(in.value, required); flaw != "" {
			v.quarantined, v.notes = true, append(v.notes, fmt.Sprintf("%s: %s", in.key, flaw))
		} else {
			v.kept = append(v.kept, in.value)
		}
	}
}

func proofFlaw(value any, required []string) string {
	if i := slices.IndexFunc(required, func(path string) bool { return at(value, path) == nil }); i >= 0 {
		return "it lacks " + required[i]
	}
	evidence, _ := at(value, "evidence").([]any)
	if slices.ContainsFunc(evidence, func(entry any) bool { return isBlank(at(entry, "witness_id")) || isBlank(at(entry, "digest")) }) {
		return "an entry of its evidence lacks a witness_id or a digest"
	}
	checks, listed := at(value, "checks").([]any)
	if listed && (len(checks) == 0 || slices.ContainsFunc(checks, func(check any) bool { return at(check, "status") != "passed" })) {
		return "it has no checks, or one that has not passed"
	}
	return ""
}
