package store

import (
	"context"
	"time"
)

// Effect is what a rule does with the calls that it matches.
type Effect string

// The effects of a rule. Deny wins, and then ask.
const (
	EffectAllow Effect = "allow"
	EffectAsk   Effect = "ask"
	EffectDeny  Effect = "deny"
)

// Action is a kind of thing that a tool does, whichever agent has the tool.
type Action string

// The actions, each with what a rule's pattern is for it.
const (
	ActionRun   Action = "run"   // the words of a command, perhaps with * for any further words
	ActionEdit  Action = "edit"  // a file or a folder; a relative path starts at the top of the work tree
	ActionRead  Action = "read"  // as for ActionEdit
	ActionFetch Action = "fetch" // a host name, perhaps after *. for its subdomains
	ActionCall  Action = "call"  // the name of any other tool, perhaps with * for any ending
)

// Rule decides some calls of tools in the operator's place. It has either an Action and a Pattern, or a Tool and a
// Subject.
type Rule struct {
	ID     int64  `json:"id"`
	Effect Effect `json:"effect"`
	// Home is the repository or the folder in which the rule holds. It is empty if the rule holds everywhere.
	Home    string `json:"home"`
	Project string `json:"project"`
	// Session, unless it is empty, is the only session for which the rule holds.
	Session string `json:"session,omitempty"`

	Action  Action `json:"action,omitempty"`
	Pattern string `json:"pattern,omitempty"`
	// Guarded says that the command may only read, and only those files of the work tree that hold no secrets.
	Guarded bool `json:"guarded,omitempty"`

	Tool string `json:"tool"`
	// Subject is the JSON of the arguments that a call of Tool must have. If it is empty, any arguments match.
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
			&r.ID, &r.Effect, &r.Home, &r.Project, &r.Session, &r.Action, &r.Pattern, &r.Guarded, &r.Tool, &r.Subject,
			&r.Repository, &r.Target, (*millis)(&r.CreatedAt), &r.Uses, (*millis)(&r.UsedAt),
		}
	}
	return queryAll(ctx, v, columns, `
		SELECT id, effect, home, project, session, action, pattern, guarded, tool, subject,
			repository, target, created_at, uses, used_at
		FROM rules ORDER BY id DESC`)
}

// AddRule stores a rule and returns its id. If an equal rule exists, that rule is bound to the new repository and
// target instead.
func (t *Tx) AddRule(r Rule) (id int64, err error) {
	values := []any{
		r.Effect, r.Home, r.Project, r.Session, r.Action, r.Pattern, r.Guarded, r.Tool, r.Subject,
		r.Repository, r.Target, millis(time.Now()),
	}
	err = t.scan(`
		INSERT INTO rules (
			effect, home, project, session, action, pattern, guarded, tool, subject, repository, target, created_at
		) VALUES (`+placeholders(values)+`)
		ON CONFLICT DO UPDATE SET project = excluded.project, repository = excluded.repository, target = excluded.target
		RETURNING id`, values, &id)
	return id, err
}

// UseRule counts a use of a rule, and stores its repository and target. It returns ErrNotFound if the rule is gone.
func (t *Tx) UseRule(r Rule) error {
	return t.scan(`UPDATE rules SET uses = uses + 1, used_at = ?, repository = ?, target = ? WHERE id = ? RETURNING id`,
		[]any{millis(time.Now()), r.Repository, r.Target, r.ID}, &r.ID)
}

// DeleteRule removes a rule.
func (t *Tx) DeleteRule(id int64) error {
	return t.scan(`DELETE FROM rules WHERE id = ? RETURNING id`, []any{id}, &id)
}

// DeleteSessionGrants removes the rules that allow something for one session only. The session's other rules stay,
// since it may be reopened.
func (t *Tx) DeleteSessionGrants(session string) error {
	_, err := t.exec(`DELETE FROM rules WHERE session = ? AND session != '' AND effect = ?`, session, EffectAllow)
	return err
}
