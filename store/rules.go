package store

import (
	"context"
	"time"
)

// Rule allows one tool's calls on one subject, in one repository or folder.
type Rule struct {
	ID      int64  `json:"id"`
	Home    string `json:"home"`
	Project string `json:"project"`
	Tool    string `json:"tool"`
	// Subject is the JSON of the arguments that a call must have. If it is empty, any arguments are allowed.
	Subject string `json:"subject"`
	// Repository and Target come from the Ask that the rule was made from. Earlier versions stored neither.
	Repository string    `json:"repository,omitempty"`
	Target     string    `json:"target,omitempty"`
	CreatedAt  time.Time `json:"created_at,omitzero"`
	Uses       int       `json:"uses"`
	UsedAt     time.Time `json:"used_at,omitzero"`
}

// Rules lists the rules, newest first.
func (v View) Rules(ctx context.Context) ([]Rule, error) {
	columns := func(r *Rule) []any {
		return []any{
			&r.ID, &r.Home, &r.Project, &r.Tool, &r.Subject, &r.Repository, &r.Target,
			(*millis)(&r.CreatedAt), &r.Uses, (*millis)(&r.UsedAt),
		}
	}
	return queryAll(ctx, v, columns, `
		SELECT id, home, project, tool, subject, repository, target, created_at, uses, used_at FROM rules ORDER BY id DESC`)
}

// AddRule stores a rule. If an equal rule exists, that rule is bound to the new repository and target instead.
func (t *Tx) AddRule(r Rule) error {
	_, err := t.exec(`
		INSERT INTO rules (home, project, tool, subject, repository, target, created_at) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT DO UPDATE SET project = excluded.project, repository = excluded.repository, target = excluded.target`,
		r.Home, r.Project, r.Tool, r.Subject, r.Repository, r.Target, millis(time.Now()))
	return err
}

// UseRule counts a use of the stored rule that matches like, and returns its id. A rule that has no repository yet
// is bound to like's repository and target.
func (t *Tx) UseRule(like Rule) (id int64, err error) {
	err = t.scan(`
		UPDATE rules SET uses = uses + 1, used_at = ?1, repository = ?2, target = ?3
		WHERE home = ?4 AND tool = ?5 AND subject = ?6 AND (repository = '' OR repository = ?2 AND target = ?3)
		RETURNING id`,
		[]any{millis(time.Now()), like.Repository, like.Target, like.Home, like.Tool, like.Subject}, &id)
	return id, err
}

// DeleteRule removes a rule.
func (t *Tx) DeleteRule(id int64) error {
	return t.scan(`DELETE FROM rules WHERE id = ? RETURNING id`, []any{id}, &id)
}
