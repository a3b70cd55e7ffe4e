package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/op"
	"mimir/store"
)

// Templates lists the built-in templates, and then the promoted ones.
func (c *Catalog) Templates(ctx context.Context) ([]graph.Template, error) {
	promoted, err := c.store.Templates(ctx)
	templates := graph.Templates()
	for _, t := range promoted {
		if !t.Revoked {
			templates = append(templates, graph.Template{
				ID:          t.Name,
				Version:     t.Spec.Version,
				Description: t.Description,
				Spec:        []byte(t.Spec.JSON),
				Promoted:    true,
			})
		}
	}
	return templates, err
}

// Instantiate returns a template as a graph with the given name, or else its own.
func (c *Catalog) Instantiate(ctx context.Context, id, name string) (*graph.Plan, error) {
	templates, err := c.Templates(ctx)
	if err != nil {
		return nil, err
	}
	template, err := graph.FindTemplate(templates, id)
	if err != nil {
		return nil, Invalid(err, "")
	}
	plan, err := template.Plan(cmp.Or(name, template.ID))
	return plan, Invalid(err, "")
}

// Outcomes lists the real runs of a plan under any name, newest first.
func (c *Catalog) Outcomes(ctx context.Context, plan *graph.Plan) ([]store.Run, error) {
	return c.store.RunsOfShape(ctx, plan.Shape)
}

// Record sums up the outcomes of a plan.
func (c *Catalog) Record(ctx context.Context, plan *graph.Plan) (api.TrackRecord, error) {
	runs, err := c.Outcomes(ctx, plan)
	if err != nil {
		return api.TrackRecord{}, err
	}
	record := api.TrackRecord{State: api.Candidate, Runs: len(runs)}
	for _, r := range runs {
		if r.Rating == store.RatedGood {
			record.Good++
		} else if r.Rating == store.RatedBad || r.Status == store.RunFailed {
			record.State = api.Quarantined
			record.Bad++
		}
	}
	promoted, err := c.store.Templates(ctx)
	i := slices.IndexFunc(promoted, func(t store.Template) bool {
		return t.Name == plan.Name && t.Spec.Version == plan.Version
	})
	if i >= 0 {
		record.State = api.Promoted
		if promoted[i].Revoked {
			record.State = api.Revoked
		}
	}
	return record, err
}

// Promote makes a graph's current version a template of the same name.
func (c *Catalog) Promote(ctx context.Context, in api.Promotion) error {
	_, plan, err := c.Get(ctx, in.Name, "")
	if err != nil {
		return err
	}
	if _, err := graph.FindTemplate(graph.Templates(), in.Name); err == nil {
		return op.Errorf(api.CodeNotEligible,
			"a built-in template is called %s; store the graph under another name", in.Name)
	}
	record, err := c.Record(ctx, plan)
	if err != nil {
		return err
	}
	if !record.Eligible() && record.State != api.Promoted && !in.Force {
		return op.Errorf(api.CodeNotEligible,
			"%s needs %d runs rated good and none bad or failed, and has %d and %d; rate its runs, or pass --force",
			in.Name, api.GoodRunsToPromote, record.Good, record.Bad)
	}

	byDefault := fmt.Sprintf("Promoted by the operator, with %d of %d runs rated good.", record.Good, record.Runs)
	description := c.filter.FilterAuthored(cmp.Or(in.Description, byDefault))
	return c.putTemplate(ctx, store.Template{Name: in.Name, Description: description, Spec: specOf(plan)})
}

// Demote withdraws a promoted template.
func (c *Catalog) Demote(ctx context.Context, name string) error {
	promoted, err := c.store.Templates(ctx)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(promoted, func(t store.Template) bool { return t.Name == name })
	if i < 0 {
		return op.Errorf(api.CodeGraphNotFound, "no graph called %q has been promoted", name)
	}
	promoted[i].Revoked = true
	return c.putTemplate(ctx, promoted[i])
}

func (c *Catalog) putTemplate(ctx context.Context, template store.Template) error {
	defer c.feed.Publish(op.TopicGraphs)
	return c.store.Write(ctx, func(tx *store.Tx) error { return tx.PutTemplate(template) })
}
