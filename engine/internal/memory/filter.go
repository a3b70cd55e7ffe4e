package memory

import (
	"mimir/engine/internal/memory/search"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/store"
)

// filteredTx overrides the writing methods of the store's Tx, so that no write to memory can bring back redacted
// text. It filters inside the transaction, where no redaction can come between the filter and the commit.
type filteredTx struct {
	*store.Tx
	filter *secret.Filter
}

// AddRecord filters a record and stores it.
func (t filteredTx) AddRecord(r *store.Record, index store.Index) error {
	if filtered := t.withoutRedacted(*r); filtered != *r {
		*r = filtered
		index = search.Index(filtered)
	}
	return t.Tx.AddRecord(r, index)
}

// ReplaceRecord filters a record and stores it in place of the one with its id.
func (t filteredTx) ReplaceRecord(r store.Record, index store.Index) error {
	if filtered := t.withoutRedacted(r); filtered != r {
		return t.Tx.ReplaceRecord(filtered, search.Index(filtered))
	}
	return t.Tx.ReplaceRecord(r, index)
}

// PutRevision filters a revision and stores it.
func (t filteredTx) PutRevision(r store.Revision) error {
	t.filterTexts(&r.Title, &r.Content, &r.Type, &r.Author)
	r.Properties = t.filterProperties(r.Properties)
	return t.Tx.PutRevision(r)
}

// PutLink filters a link and stores it.
func (t filteredTx) PutLink(l *store.Link) error {
	t.filterTexts(&l.Type, &l.Author)
	l.Properties = t.filterProperties(l.Properties)
	return t.Tx.PutLink(l)
}

// PutSession filters a session and stores it.
func (t filteredTx) PutSession(s store.Session) error {
	t.filterTexts(&s.ID, &s.Project, &s.Label, &s.Directory, &s.Agent, &s.AgentRef, &s.Name, &s.Branch, &s.Continues)
	return t.Tx.PutSession(s)
}

// PutLock filters a lock and stores it.
func (t filteredTx) PutLock(l store.Lock) error {
	t.filterTexts(&l.Holder)
	return t.Tx.PutLock(l)
}

// NameProject filters a project's name and stores it.
func (t filteredTx) NameProject(key, project string) error {
	t.filterTexts(&key, &project)
	return t.Tx.NameProject(key, project)
}

// PutRepository filters a repository and stores it.
func (t filteredTx) PutRepository(r store.Repository, rootCommits []string) error {
	t.filterTexts(&r.Path, &r.Remote, &r.Project)
	return t.Tx.PutRepository(r, rootCommits)
}

// MoveProject filters the name that the project takes.
func (t filteredTx) MoveProject(from, to string) (sessions int64, err error) {
	return t.Tx.MoveProject(from, t.filter.WithoutRedacted(to))
}

// CapturePrompts filters a project's name, and stores whether its prompts are kept.
func (t filteredTx) CapturePrompts(project string, on bool) error {
	return t.Tx.CapturePrompts(t.filter.WithoutRedacted(project), on)
}

// MarkImported filters the path of an imported file and stores it.
func (t filteredTx) MarkImported(path string) error {
	return t.Tx.MarkImported(t.filter.WithoutRedacted(path))
}

func (t filteredTx) withoutRedacted(r store.Record) store.Record {
	if r.Kind == store.KindFile {
		r.Content = t.filter.WithoutRedactedInFile(r.Content)
	} else {
		t.filterTexts(&r.Content)
	}
	t.filterTexts(&r.Title, &r.Type, &r.Project, &r.Topic, &r.Session, &r.Tool, &r.Author, &r.Class, &r.Name)
	r.Properties = t.filterProperties(r.Properties)
	return r
}

func (t filteredTx) filterTexts(texts ...*string) {
	for _, text := range texts {
		*text = t.filter.WithoutRedacted(*text)
	}
}

func (t filteredTx) filterProperties(properties store.Properties) store.Properties {
	if !t.filter.MayChange(string(properties)) {
		return properties
	}
	var allData *jsonval.Layout // a nil layout treats every value as data
	return store.Properties(allData.Rewrite(string(properties), t.filter.WithoutRedacted))
}
