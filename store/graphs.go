package store

import (
	"context"
	"errors"
	"time"
)

// Spec is a normalized graph spec. Graphs and runs share one copy of it.
type Spec struct {
	Version string `json:"version"`
	Shape   string `json:"-"`
	JSON    string `json:"json"`
	// Source, unless it is empty, is the text from which JSON was compiled. Only SourceOfSpec reads it back.
	Source string `json:"-"`
}

// Graph is a stored graph with the versions that it has had, oldest first.
type Graph struct {
	Name     string   `json:"name"`
	Versions []string `json:"versions"`
}

// Current returns the version that runs unless another is asked for.
func (g Graph) Current() string { return g.Versions[len(g.Versions)-1] }

// putSpec stores a spec unless it is there already, and returns its id.
func (t *Tx) putSpec(spec Spec) (int64, error) {
	var (
		id        int64
		hasSource bool
	)
	err := t.scan(`SELECT id, source IS NOT NULL FROM specs WHERE version = ?`, []any{spec.Version}, &id, &hasSource)
	if errors.Is(err, ErrNotFound) {
		id, err = t.insertSpec(spec)
	}
	if err != nil || hasSource || spec.Source == "" {
		return id, err
	}
	source, err := t.putPayload(NewText([]byte(spec.Source)))
	if err != nil {
		return 0, err
	}
	_, err = t.exec(`UPDATE specs SET source = ? WHERE id = ?`, source, id)
	return id, err
}

func (t *Tx) insertSpec(spec Spec) (int64, error) {
	payload, err := t.putPayload(NewText([]byte(spec.JSON)))
	if err != nil {
		return 0, err
	}
	return t.insert(`INSERT INTO specs (version, shape, payload) VALUES (?, ?, ?)`, spec.Version, spec.Shape, payload)
}

// ReplaceSource stores a spec, with its source in place of any that it had.
func (t *Tx) ReplaceSource(spec Spec) error {
	err := t.execEach([]string{
		`DELETE FROM payloads WHERE id = (SELECT source FROM specs WHERE version = ?)`,
		`UPDATE specs SET source = NULL WHERE version = ?`,
	}, spec.Version)
	if err != nil {
		return err
	}
	_, err = t.putSpec(spec)
	return err
}

// SourceOfSpec returns a spec as its author wrote it.
func (s *Store) SourceOfSpec(ctx context.Context, version string) (string, error) {
	return queryOne(ctx, s, oneColumn[string], `
		SELECT p.body FROM specs s JOIN payloads p ON p.id = s.source WHERE s.version = ?`, version)
}

// PutGraph makes spec the current version of the named graph.
func (t *Tx) PutGraph(name string, spec Spec) error {
	id, err := t.putSpec(spec)
	if err != nil {
		return err
	}
	_, err = t.exec(`INSERT OR REPLACE INTO graph_versions (name, spec, created_at) VALUES (?, ?, ?)`,
		name, id, millis(time.Now()))
	return err
}

// CurrentVersion returns a graph's version and whether a run has used it.
func (t *Tx) CurrentVersion(name string) (version string, used bool, err error) {
	err = t.scan(`
		SELECT s.version, EXISTS (SELECT 1 FROM runs WHERE runs.spec = s.id)
		FROM graph_versions g JOIN specs s ON s.id = g.spec
		WHERE g.name = ? ORDER BY g.id DESC LIMIT 1`, []any{name}, &version, &used)
	return version, used, err
}

// CountGraphs returns how many graphs are stored.
func (t *Tx) CountGraphs() (count int, err error) {
	err = t.scan(`SELECT count(DISTINCT name) FROM graph_versions`, nil, &count)
	return count, err
}

// DeleteGraph removes a graph with every version. Its runs keep their specs.
func (t *Tx) DeleteGraph(name string) error {
	if _, err := t.exec(`DELETE FROM graph_versions WHERE name = ?`, name); err != nil {
		return err
	}
	return t.dropUnusedSpecs()
}

func (t *Tx) dropUnusedSpecs() error {
	const unused = ` FROM specs
		WHERE id NOT IN (SELECT spec FROM graph_versions UNION SELECT spec FROM templates)
		AND NOT EXISTS (SELECT 1 FROM runs WHERE spec = specs.id)
		AND NOT EXISTS (SELECT 1 FROM run_specs WHERE spec = specs.id)`
	_, err := t.exec(`
		DELETE FROM payloads WHERE id IN (SELECT payload` + unused + ` UNION ALL SELECT source` + unused + `);
		DELETE` + unused)
	return err
}

const selectGraphs = `
	SELECT g.name, json_group_array(s.version ORDER BY g.id)
	FROM graph_versions g JOIN specs s ON s.id = g.spec `

func graphColumns(g *Graph) []any { return []any{&g.Name, jsonColumn{&g.Versions}} }

// Graph returns the named graph.
func (s *Store) Graph(ctx context.Context, name string) (Graph, error) {
	versions, err := queryIndexed(ctx, s, oneColumn[string], `
		SELECT s.version FROM graph_versions g JOIN specs s ON s.id = g.spec WHERE g.name = ? ORDER BY g.id`, name)
	if err == nil && len(versions) == 0 {
		return Graph{}, ErrNotFound
	}
	return Graph{Name: name, Versions: versions}, err
}

// Graphs lists the graphs whose name contains part, sorted by name.
func (s *Store) Graphs(ctx context.Context, part string) ([]Graph, error) {
	return queryAll(ctx, s, graphColumns, selectGraphs+`WHERE instr(g.name, ?) GROUP BY g.name ORDER BY g.name`, part)
}

const selectSpecs = `
	SELECT s.version, s.shape, coalesce(p.body, '') FROM specs s LEFT JOIN payloads p ON p.id = s.payload `

func specColumns(s *Spec) []any { return []any{&s.Version, &s.Shape, &s.JSON} }

// Spec returns the spec that has the given version.
func (s *Store) Spec(ctx context.Context, version string) (Spec, error) {
	return queryOne(ctx, s, specColumns, selectSpecs+`WHERE s.version = ?`, version)
}

// RunSpecs returns a run's spec and those of its subgraphs.
func (v View) RunSpecs(ctx context.Context, run int64) ([]Spec, error) {
	return queryAll(ctx, v, specColumns, selectSpecs+`
		WHERE s.id IN (SELECT spec FROM runs WHERE number = ?1 UNION SELECT spec FROM run_specs WHERE run = ?1)
		ORDER BY s.id`, run)
}
