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
	quarantined    bool
	kept           []any
	contradictions []any
	minority       []any
	notes          []any
}

// certify runs a join of one of the modes that judge their inputs.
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
		err = v.findContradictions(config, inputs)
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
		"join":            string(config.Mode),
		"certification":   certification,
		"value":           v.kept,
		"contradictions":  v.contradictions,
		"minority_report": v.minority,
		"notes":           v.notes,
	}, err
}

func (v *verdict) dedupe(path string, inputs []input) error {
	seen := map[string]bool{}
	for _, in := range inputs {
		identity := in.key
		if path != "" {
			found := valueAt(in.value, path)
			if found == nil {
				return op.Errorf(api.CodeNodeFailed, "the input %q has nothing at the identity_path %q", in.key, path)
			}
			identity = jsonval.Text(found)
		}
		if !seen[identity] {
			seen[identity] = true
			v.kept = append(v.kept, in.value)
		}
	}
	return nil
}

// statement is an input of a contradiction_matrix join: a claim about a scope at a time.
type statement struct {
	key                string
	scope, time, claim any
}

func (s statement) contradicts(other statement) bool {
	sameSubject := jsonval.Equal(s.scope, other.scope) && jsonval.Equal(s.time, other.time)
	return sameSubject && !jsonval.Equal(s.claim, other.claim)
}

func (v *verdict) findContradictions(config *graph.Join, inputs []input) error {
	var statements []statement
	for _, in := range inputs {
		s := statement{
			key:   in.key,
			scope: valueAt(in.value, config.ScopePath),
			time:  valueAt(in.value, config.TimePath),
			claim: valueAt(in.value, config.ClaimPath),
		}
		if s.scope != nil && s.time != nil && s.claim != nil {
			statements = append(statements, s)
		}
	}

	for i, left := range statements {
		for _, right := range statements[i+1:] {
			if left.contradicts(right) {
				v.contradictions = append(v.contradictions, map[string]any{
					"left": left.key, "right": right.key, "scope": left.scope, "time": left.time,
					"left_claim": jsonval.Text(left.claim), "right_claim": jsonval.Text(right.claim),
				})
			}
		}
		if len(v.contradictions) > maxContradictions {
			return op.Errorf(op.CodeTooLarge, "the inputs hold over %d contradicting pairs; join fewer at once",
				maxContradictions)
		}
	}

	v.kept = values(inputs)
	v.quarantined = config.Strict && len(v.contradictions) > 0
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
			v.quarantined = true
			v.notes = append(v.notes, fmt.Sprintf("%s: %s", in.key, flaw))
		} else {
			v.kept = append(v.kept, in.value)
		}
	}
}

// proofFlaw returns why an input fails a proof_carrying_join, or "" if it passes.
func proofFlaw(value any, required []string) string {
	for _, path := range required {
		if valueAt(value, path) == nil {
			return "it lacks " + path
		}
	}

	evidence, _ := valueAt(value, "evidence").([]any)
	for _, entry := range evidence {
		if isBlank(valueAt(entry, "witness_id")) || isBlank(valueAt(entry, "digest")) {
			return "an entry of its evidence lacks a witness_id or a digest"
		}
	}

	checks, isList := valueAt(value, "checks").([]any)
	notPassed := func(check any) bool { return valueAt(check, "status") != "passed" }
	if isList && (len(checks) == 0 || slices.ContainsFunc(checks, notPassed)) {
		return "it has no checks, or one that has not passed"
	}
	return ""
}
