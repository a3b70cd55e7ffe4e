// Package catalog keeps the graphs that can be run by name, with their versions.
package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"mimir/engine/api"
	"mimir/engine/graph"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/op"
	"mimir/engine/textual"
	"mimir/store"
)

// These bound the compiled specs that stay in memory, by their number and by the size of their JSON.
const (
	cachedPlans     = 64
	cachedPlanBytes = 4 << 20
)

// Catalog is the stored graphs.
type Catalog struct {
	store  *store.Store
	feed   *op.Feed
	filter *secret.Filter

	mu        sync.Mutex
	plans     map[string]*graph.Plan // by version
	planBytes int
}

// New returns the catalog of a store.
func New(s *store.Store, feed *op.Feed, filter *secret.Filter) *Catalog {
	return &Catalog{store: s, feed: feed, filter: filter, plans: map[string]*graph.Plan{}}
}

// DefaultMaxGraphs is how many graphs may be stored unless a setting says otherwise.
const DefaultMaxGraphs = 64

// PutOptions are the options of Put.
type PutOptions struct {
	// Overwrite lets a version that has run be replaced.
	Overwrite bool
	MaxGraphs int
	Call      store.Call
}

// Put makes the plan the current version of its graph.
func (c *Catalog) Put(ctx context.Context, plan *graph.Plan, options PutOptions) error {
	if err := c.checkStructure(plan); err != nil {
		return err
	}
	err := c.store.Write(ctx, func(tx *store.Tx) error { return putGraph(tx, plan, options) })
	if errors.Is(err, store.ErrCallConflict) {
		return api.CallConflict()
	}
	c.feed.Publish(op.TopicGraphs)
	return err
}

func putGraph(tx *store.Tx, plan *graph.Plan, options PutOptions) error {
	if _, repeat, err := tx.Claim(options.Call, plan.Version); err != nil || repeat {
		return err
	}

	if plan.Source != "" { // it may differ in its comments alone
		if err := tx.ReplaceSource(specOf(plan)); err != nil {
			return err
		}
	}

	current, hasRun, err := tx.CurrentVersion(plan.Name)
	switch {
	case errors.Is(err, store.ErrNotFound):
		if err := checkGraphCount(tx, options.MaxGraphs); err != nil {
			return err
		}
	case err != nil:
		return err
	case current == plan.Version:
		return nil
	case hasRun && !options.Overwrite:
		return op.Errorf(api.CodeVersionConflict,
			"%s has run with another spec; pass overwrite: true to add a version, or choose another name", plan.Name)
	}
	return tx.PutGraph(plan.Name, specOf(plan))
}

// checkGraphCount returns an error if there is no room for one more graph.
func checkGraphCount(tx *store.Tx, limit int) error {
	count, err := tx.CountGraphs()
	if err != nil {
		return err
	}
	if count >= limit {
		return op.Errorf(api.CodeGraphCapacity, "%d graphs are stored and the limit is %d; "+
			"the operator can remove one with `mimir-tui graphs delete`, or raise --max-graphs", count, limit)
	}
	return nil
}

func specOf(plan *graph.Plan) store.Spec {
	return store.Spec{Version: plan.Version, Shape: plan.Shape, JSON: plan.JSON, Source: plan.Source}
}

// Delete removes a graph with all its versions. Without Force, it refuses a graph that another graph runs.
func (c *Catalog) Delete(ctx context.Context, in api.Removal) error {
	graphs, err := c.List(ctx, "")
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(graphs, func(g store.Graph) bool { return g.Name == in.Name }) {
		return c.notFound(ctx, in.Name)
	}
	if !in.Force {
		if err := c.checkUnused(ctx, in.Name, graphs); err != nil {
			return err
		}
	}

	defer c.feed.Publish(op.TopicGraphs)
	return c.store.Write(ctx, func(tx *store.Tx) error { return tx.DeleteGraph(in.Name) })
}

// checkUnused returns an error if another of the graphs runs the named graph as a subgraph.
func (c *Catalog) checkUnused(ctx context.Context, name string, graphs []store.Graph) error {
	for _, g := range graphs {
		if g.Name == name {
			continue
		}
		plan, err := c.Plan(ctx, g.Current())
		if err != nil {
			return err
		}
		for v := range plan.AllVertices() {
			if v.Subgraph() == name {
				return op.Errorf(api.CodeGraphInUse,
					"node %q of %s runs %s; delete that graph first, or pass --force", v.ID, g.Name, name)
			}
		}
	}
	return nil
}

// List returns the graphs whose name contains part, by name.
func (c *Catalog) List(ctx context.Context, part string) ([]store.Graph, error) {
	return c.store.Graphs(ctx, part)
}

// Get returns a graph with one of its versions: the current one unless another is named.
func (c *Catalog) Get(ctx context.Context, name, version string) (store.Graph, *graph.Plan, error) {
	g, err := c.store.Graph(ctx, name)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return g, nil, c.notFound(ctx, name)
	case err != nil:
		return g, nil, err
	case version == "":
		version = g.Current()
	case !slices.Contains(g.Versions, version):
		return g, nil, op.Errorf(api.CodeGraphNotFound,
			"%s has no version %q; it has %s", name, version, strings.Join(g.Versions, ", "))
	}
	plan, err := c.Plan(ctx, version)
	return g, plan, err
}

// Find returns the current version of a stored graph, or else the template of that name.
func (c *Catalog) Find(ctx context.Context, name string) (*graph.Plan, error) {
	_, plan, err := c.Get(ctx, name, "")
	if op.HasCode(err, api.CodeGraphNotFound) {
		if template, templateErr := c.Instantiate(ctx, name, ""); templateErr == nil {
			return template, nil
		}
	}
	return plan, err
}

// notFound returns the error for a name that no stored graph has, with a suggestion if there is a similar name.
func (c *Catalog) notFound(ctx context.Context, name string) error {
	graphs, err := c.store.Graphs(ctx, "")
	if err != nil {
		return err
	}
	var known []string
	for _, g := range graphs {
		known = append(known, g.Name)
	}
	templates, err := c.Templates(ctx)
	if err != nil {
		return err
	}
	for _, template := range templates {
		if template.ID == name {
			return op.Errorf(api.CodeGraphNotFound,
				"%s is a template and not a stored graph; graph_create or `mimir-tui graphs create` stores it", name)
		}
		known = append(known, template.ID)
	}
	return op.Errorf(api.CodeGraphNotFound, "there is no graph %q%s", name, textual.Suggest(name, known))
}

// Plan returns the stored spec that has this version.
func (c *Catalog) Plan(ctx context.Context, version string) (*graph.Plan, error) {
	c.mu.Lock()
	plan := c.plans[version]
	c.mu.Unlock()
	if plan != nil {
		return plan, nil
	}

	spec, err := c.store.Spec(ctx, version)
	if err != nil {
		return nil, err
	}
	plan, err = graph.Load([]byte(spec.JSON))
	if err != nil || plan.Version != version {
		return nil, op.Errorf(api.CodeReceiptAltered, "the spec %s was altered in the store", version)
	}
	plan.Shape = spec.Shape // the shape of the spec before any gate was put into it

	c.mu.Lock()
	defer c.mu.Unlock()
	c.planBytes += len(plan.JSON)
	if len(c.plans) >= cachedPlans || c.planBytes > cachedPlanBytes {
		clear(c.plans)
		c.planBytes = len(plan.JSON)
	}
	c.plans[version] = plan
	return plan, nil
}

// Compile reads a spec that is to be stored or run. Messages give the lines of file, if it has a name.
func (c *Catalog) Compile(spec []byte, file string) (*graph.Plan, error) {
	plan, err := graph.Compile(spec)
	if err != nil {
		return nil, Invalid(err, file)
	}
	return c.Filtered(plan)
}

// CompileAuthored is Compile for a spec that a person wrote, whose text is kept with its comments.
func (c *Catalog) CompileAuthored(spec, file string) (*graph.Plan, error) {
	plan, err := c.Compile([]byte(spec), file)
	if err != nil {
		return nil, err
	}
	// The text may spell a private span or a redacted text in a way that only the compiler sees through.
	if filtered := c.filter.FilterAuthored(spec); compilesTo(filtered, plan) {
		plan.Source = filtered
	}
	return plan, nil
}

func compilesTo(source string, plan *graph.Plan) bool {
	compiled, err := graph.Compile([]byte(source))
	return err == nil && compiled.Version == plan.Version
}

// SourceOf returns a plan as its author wrote it, or else in its normal form. Nothing signs that text, so it counts
// only if it still compiles to the plan.
func (c *Catalog) SourceOf(ctx context.Context, plan *graph.Plan) string {
	if plan.Source != "" {
		return plan.Source
	}
	if source, err := c.store.SourceOfSpec(ctx, plan.Version); err == nil && compilesTo(source, plan) {
		return source
	}
	template, err := graph.FindTemplate(graph.Templates(), plan.Name)
	if err == nil && compilesTo(string(template.Spec), plan) {
		return string(template.Spec)
	}
	return api.Display([]byte(plan.JSON)) + "\n"
}

// Filtered returns a new plan without its private spans and redacted texts, with a warning that says so.
func (c *Catalog) Filtered(plan *graph.Plan) (*graph.Plan, error) {
	if !c.filter.MayChange(plan.JSON) {
		return plan, nil
	}
	var changed []string // the texts that the filter changed, as they were
	spec := plan.Layout().Rewrite(plan.JSON, func(text string) string {
		filtered := c.filter.FilterAuthored(text)
		if filtered != text {
			changed = append(changed, text)
		}
		return filtered
	})
	if changed == nil {
		return plan, c.checkStructure(plan)
	}

	explanation := c.filter.Explain(changed...)
	filtered, err := graph.Load([]byte(spec))
	if err != nil {
		return nil, op.Errorf(api.CodeGraphInvalid, "%s The spec is not valid without it: %v", explanation, err)
	}
	filtered.Warnings = append(filtered.Warnings, graph.Problem{Message: explanation})
	return filtered, c.checkStructure(filtered)
}

// checkStructure refuses a redacted text in the parts of a spec that the filter cannot rewrite.
func (c *Catalog) checkStructure(plan *graph.Plan) error {
	if err := c.filter.CheckName("an id, a name or a setting of the graph", plan.JSON); err != nil {
		return op.Errorf(api.CodeGraphInvalid, "%v", err)
	}
	return nil
}

// Gate returns the plan with a gate before the node, or as it is when none is named.
func Gate(plan *graph.Plan, node string) (*graph.Plan, error) {
	if node == "" {
		return plan, nil
	}
	plan, err := plan.ApproveBefore(node)
	return plan, Invalid(err, "")
}

// Invalid turns the problems of a spec into an error with a code. It returns any other error as it is.
func Invalid(err error, file string) error {
	invalid, ok := errors.AsType[*graph.Invalid](err)
	if !ok {
		return err
	}
	code := api.CodeGraphInvalid
	if slices.ContainsFunc(invalid.Problems, func(p graph.Problem) bool { return p.Unsupported }) {
		code = api.CodeUnsupportedNode
	}
	return &op.Error{Code: code, Message: strings.Join(graph.Lines(invalid.Problems, file), "\n")}
}
