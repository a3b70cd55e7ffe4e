package store

import (
	"context"
	"strings"
)

// NoProject names the empty project in a filter, where an empty name stands for all projects.
const NoProject = "(none)"

// AsStored returns the name that a project's rows have.
func AsStored(project string) string {
	if project == NoProject {
		return ""
	}
	return project
}

// Repository ties a git repository, or a plain folder, to its project.
type Repository struct {
	Path, Remote, Project string
	// FileID tells the repository from another that is later put at the same path.
	FileID string
	// Stamp changes when the repository must be inspected again.
	Stamp string
}

// ProjectNamed returns the project that a normalised name or alias stands for.
func (v View) ProjectNamed(ctx context.Context, key string) (string, error) {
	return queryOne(ctx, v, oneColumn[string], `SELECT project FROM project_names WHERE key = ?`, key)
}

// NameProject makes a normalised name stand for a project, unless the name is already in use.
func (t *Tx) NameProject(key, project string) error {
	_, err := t.exec(`INSERT OR IGNORE INTO project_names (key, project) VALUES (?, ?)`, key, project)
	return err
}

const selectRepositories = `SELECT path, remote, project, file_id, stamp FROM repositories `

func repositoryColumns(r *Repository) []any {
	return []any{&r.Path, &r.Remote, &r.Project, &r.FileID, &r.Stamp}
}

// Repositories lists every repository that has a project.
func (v View) Repositories(ctx context.Context) ([]Repository, error) {
	return queryAll(ctx, v, repositoryColumns, selectRepositories)
}

// Repository returns the repository that was last seen at a path.
func (v View) Repository(ctx context.Context, path string) (Repository, error) {
	return exactlyOne(queryIndexed(ctx, v, repositoryColumns, selectRepositories+`WHERE path = ?`, path))
}

// PutRepository stores a repository in place of any at its path, and forgets where it was before a move.
// Its root commits stand for its project from then on.
func (t *Tx) PutRepository(r Repository, rootCommits []string) error {
	if _, err := t.exec(`DELETE FROM repositories WHERE file_id = ? AND file_id != ''`, r.FileID); err != nil {
		return err
	}
	_, err := t.exec(`INSERT OR REPLACE INTO repositories (path, remote, project, file_id, stamp) VALUES (?, ?, ?, ?, ?)`,
		repositoryColumns(&r)...)
	if err != nil {
		return err
	}
	_, err = t.exec(`INSERT OR IGNORE INTO root_commits (hash, project) SELECT value, ? FROM json_each(?)`,
		r.Project, jsonList(rootCommits))
	return err
}

// RootCommits returns by project the root commits that its repositories have had.
func (v View) RootCommits(ctx context.Context) (map[string][]string, error) {
	type row struct{ hash, project string }
	columns := func(r *row) []any { return []any{&r.hash, &r.project} }
	rows, err := queryAll(ctx, v, columns, `SELECT hash, project FROM root_commits`)
	byProject := map[string][]string{}
	for _, r := range rows {
		byProject[r.project] = append(byProject[r.project], r.hash)
	}
	return byProject, err
}

// RecordIDs lists a project's records, live or deleted. Files belong to no project, not even the empty one.
func (v View) RecordIDs(ctx context.Context, project string) ([]int64, error) {
	return queryAll(ctx, v, oneColumn[int64], `
		SELECT id FROM records WHERE project = ? AND kind != ? ORDER BY id`, project, KindFile)
}

// MoveProject moves a project's names, repositories, settings and sessions to another project. It does not move
// the records. It returns the number of sessions moved.
func (t *Tx) MoveProject(from, to string) (sessions int64, err error) {
	// The count that is returned is that of the last table.
	const tables = "project_names repositories root_commits uncaptured_projects history_cutoffs sessions"
	for table := range strings.FieldsSeq(tables) {
		result, err := t.exec(`UPDATE OR REPLACE `+table+` SET project = ? WHERE project = ?`, to, from)
		if err != nil {
			return 0, err
		}
		sessions, err = result.RowsAffected()
		if err != nil {
			return 0, err
		}
	}
	return sessions, nil
}

// SessionTotals summarises the sessions of one project.
type SessionTotals struct {
	Project     string
	Count       int
	Directories []string
}

// SessionTotals summarises the sessions of each project.
func (v View) SessionTotals(ctx context.Context) ([]SessionTotals, error) {
	columns := func(s *SessionTotals) []any { return []any{&s.Project, &s.Count, jsonColumn{&s.Directories}} }
	return queryAll(ctx, v, columns, `
		SELECT project, count(*), json_group_array(DISTINCT directory) FILTER (WHERE directory != '') FROM sessions
		GROUP BY project`)
}

// Uncaptured lists the projects whose prompts are not kept.
func (v View) Uncaptured(ctx context.Context) ([]string, error) {
	return queryAll(ctx, v, oneColumn[string], `SELECT project FROM uncaptured_projects`)
}

// CapturePrompts sets whether a project's prompts are kept.
func (t *Tx) CapturePrompts(project string, on bool) error {
	statement := `INSERT OR IGNORE INTO uncaptured_projects (project) VALUES (?)`
	if on {
		statement = `DELETE FROM uncaptured_projects WHERE project = ?`
	}
	_, err := t.exec(statement, project)
	return err
}

// MarkImported remembers that a file was imported.
func (t *Tx) MarkImported(path string) error {
	_, err := t.exec(`INSERT OR IGNORE INTO imported_files (path) VALUES (?)`, path)
	return err
}

// WasImported reports whether a file has been imported.
func (v View) WasImported(ctx context.Context, path string) (bool, error) {
	return queryOne(ctx, v, oneColumn[bool], `SELECT EXISTS (SELECT 1 FROM imported_files WHERE path = ?)`, path)
}
