package agentgraph

import (
	"context"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/run/catalog"
	"mimir/engine/jsonval"
	"mimir/engine/op"
)

type templateQuery struct {
	Query string `json:"query,omitempty" jsonschema:"Part of an id or a description."`
}

type templateList struct {
	Available   []templateEntry `json:"available"`
	Unavailable []templateEntry `json:"unavailable"`
}

type templateEntry struct {
	ID           string   `json:"id"`
	Version      string   `json:"version"`
	Description  string   `json:"description"`
	Params       []string `json:"params"`
	Nodes        []string `json:"nodes"`
	StorageClass string   `json:"storage_class"`
	Executable   bool     `json:"executable"`
}

func (s Services) listTemplates(ctx context.Context, in templateQuery) (envelope, error) {
	templates, err := s.Graphs.Templates(ctx)
	if err != nil {
		return envelope{}, err
	}
	list := templateList{Available: []templateEntry{}, Unavailable: []templateEntry{}}
	for _, template := range templates {
		if !strings.Contains(strings.ToLower(template.ID+" "+template.Description), strings.ToLower(in.Query)) {
			continue
		}
		plan, err := template.Plan(template.ID)
		if err != nil {
			return envelope{}, err
		}
		entry := templateEntry{
			ID:           template.ID,
			Version:      template.Version,
			Description:  template.Description,
			Params:       []string{"name", "approve_before"},
			Nodes:        plan.NodeIDs(),
			StorageClass: "server_builtin",
			Executable:   true,
		}
		if template.Promoted {
			entry.StorageClass = "operator_promoted"
		}
		list.Available = append(list.Available, entry)
	}
	return reply(list), nil
}

type instantiateArguments struct {
	TemplateID    string `json:"template_id"`
	Name          string `json:"name"`
	ApproveBefore string `json:"approve_before,omitempty" jsonschema:"A node before which the run waits for the operator."`
}

type instance struct {
	TemplateID string     `json:"template_id"`
	Name       string     `json:"name"`
	Spec       graph.Spec `json:"spec"`
}

func (s Services) instantiate(ctx context.Context, in instantiateArguments) (envelope, error) {
	plan, err := s.Graphs.Instantiate(ctx, in.TemplateID, in.Name)
	if err != nil {
		return envelope{}, err
	}
	if plan, err = catalog.Gate(plan, in.ApproveBefore); err != nil {
		return envelope{}, err
	}
	return reply(instance{TemplateID: in.TemplateID, Name: in.Name, Spec: plan.Spec}), nil
}

type candidateQuery struct {
	State api.CandidateState `json:"state,omitempty" jsonschema:"candidate, quarantined, approved or revoked."`
}

type candidateList struct {
	Candidates []candidate `json:"candidates"`
}

type candidate struct {
	TemplateID   string `json:"template_id"`
	GraphID      string `json:"graph_id"`
	GraphVersion string `json:"graph_version"`
	api.TrackRecord
	Eligible bool `json:"eligible"`
}

func (s Services) listCandidates(ctx context.Context, in candidateQuery) (envelope, error) {
	states := []api.CandidateState{api.Candidate, api.Quarantined, api.Promoted, api.Revoked}
	if in.State != "" && in.State != "legacy_unverified" && !slices.Contains(states, in.State) {
		return envelope{}, op.Errorf(op.CodeInvalidParams, "state must be one of %v, not %q", states, in.State)
	}
	graphs, err := s.Graphs.List(ctx, "")
	if err != nil {
		return envelope{}, err
	}

	list := candidateList{Candidates: []candidate{}}
	for _, g := range graphs {
		plan, err := s.Graphs.Plan(ctx, g.Current())
		if err != nil {
			return envelope{}, err
		}
		record, err := s.Graphs.Record(ctx, plan)
		if err != nil {
			return envelope{}, err
		}
		untried := record.Runs == 0 && record.State == api.Candidate
		matchesState := in.State == "" || in.State == record.State
		if !untried && matchesState {
			list.Candidates = append(list.Candidates, candidate{
				TemplateID:   g.Name,
				GraphID:      g.Name,
				GraphVersion: plan.Version,
				TrackRecord:  record,
				Eligible:     record.Eligible(),
			})
		}
	}
	return reply(list), nil
}

type outcomeQuery struct {
	TemplateID string `json:"template_id" jsonschema:"A template or a candidate."`
	Limit      int    `json:"limit,omitempty" jsonschema:"50 by default, and at most 200."`
}

type outcomeList struct {
	TemplateID string          `json:"template_id"`
	Outcomes   []outcomeRecord `json:"outcomes"`
	Total      int             `json:"total"`
}

type outcomeRecord struct {
	TemplateID     string    `json:"template_id"`
	RunID          string    `json:"run_id"`
	GraphID        string    `json:"graph_id"`
	ReceiptID      string    `json:"terminal_receipt_id"`
	ReceiptDigest  string    `json:"receipt_digest"`
	Disposition    string    `json:"disposition"`
	EvidenceDigest string    `json:"evidence_digest"`
	FinishedAt     time.Time `json:"finished_at"`
}

func (s Services) listOutcomes(ctx context.Context, in outcomeQuery) (envelope, error) {
	plan, err := s.Graphs.Instantiate(ctx, in.TemplateID, "")
	if err != nil { // it is not a template, so it may be a stored graph
		if plan, err = s.Graphs.Find(ctx, in.TemplateID); err != nil {
			return envelope{}, err
		}
	}

	runs, err := s.Graphs.Outcomes(ctx, plan)
	if err != nil {
		return envelope{}, err
	}
	list := outcomeList{TemplateID: in.TemplateID, Outcomes: []outcomeRecord{}, Total: len(runs)}
	for _, r := range runs[:min(len(runs), dialect.PageSize(in.Limit, 50, 200))] {
		report, err := s.Runs.Report(ctx, r.ID)
		if err != nil {
			return envelope{}, err
		}
		receipt, err := s.receiptOf(ctx, report)
		if err != nil {
			return envelope{}, err
		}
		list.Outcomes = append(list.Outcomes, outcomeRecord{
			TemplateID:     in.TemplateID,
			RunID:          r.ID,
			GraphID:        r.Graph,
			ReceiptID:      receipt.Seal,
			ReceiptDigest:  s.digest(receipt),
			Disposition:    disposition(r),
			EvidenceDigest: jsonval.Digest(receipt.Dependencies),
			FinishedAt:     r.EndedAt,
		})
	}
	return reply(list), nil
}

// disposition says how a run turned out: the operator's rating if there is one.
func disposition(r api.Run) string {
	switch {
	case r.Rating != "":
		return string(r.Rating)
	case r.Status == api.RunFailed:
		return "failed"
	}
	return "unrated"
}
