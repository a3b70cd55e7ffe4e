package memory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// Projects returns the totals of every project, largest first. Records with no project are under an empty name.
func (m *Memory) Projects(ctx context.Context) ([]api.Project, error) {
	totals, err := m.store.Totals(ctx)
	if err != nil {
		return nil, err
	}
	sessionTotals, err := m.store.SessionTotals(ctx)
	if err != nil {
		return nil, err
	}
	uncaptured, err := m.store.Uncaptured(ctx)
	if err != nil {
		return nil, err
	}

	byName := map[string]*api.Project{}
	named := func(name string) *api.Project {
		if byName[name] == nil {
			byName[name] = &api.Project{Name: name, Directories: []string{}, Types: []string{}}
		}
		return byName[name]
	}
	for _, total := range totals {
		if total.Kind == store.KindFile {
			continue
		}
		project := named(total.Project)
		switch total.Kind {
		case store.KindNote:
			project.Notes += total.Records
			project.Types = append(project.Types, total.Type)
		case store.KindPrompt:
			project.Prompts += total.Records
		}
	}
	for _, total := range sessionTotals {
		project := named(total.Project)
		project.Sessions = total.Count
		project.Directories = total.Directories
	}
	for _, name := range uncaptured {
		named(name).Uncaptured = true
	}

	projects := []api.Project{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		projects = append(projects, *byName[name])
	}
	slices.SortStableFunc(projects, func(a, b api.Project) int { return cmp.Compare(b.Notes, a.Notes) })
	return projects, nil
}

// Merge moves projects into a target project, which takes the spelling given. Their names become its aliases.
func (m *Memory) Merge(ctx context.Context, from op.Origin, merge api.Merge) (moved api.Moved, err error) {
	to := Clean(merge.To)
	if to == "" || len(merge.From) == 0 {
		return moved, op.Errorf(op.CodeInvalidParams, "name the projects to merge, and the project to merge them into")
	}
	if SameName(to, store.NoProject) {
		return moved, op.Errorf(op.CodeInvalidParams,
			"%s is only the heading for notes without a project; name a real project to merge into", store.NoProject)
	}
	if err := checkNames(to); err != nil {
		return moved, err
	}
	sources, err := m.mergeSources(ctx, merge.From, to)
	if err != nil {
		return moved, err
	}

	ctx = context.WithoutCancel(ctx) // half a merge would serve nobody
	if err := m.write(ctx, from, func(w writer) error { return w.NameProject(nameKey(to), to) }); err != nil {
		return moved, err
	}
	for _, source := range sources {
		if err := m.move(ctx, from, source, to, &moved); err != nil {
			return moved, err
		}
	}
	return moved, nil
}

// mergeSources returns the projects that the names stand for. It adds the target itself if the store spells it
// differently, so that its records take the new spelling.
func (m *Memory) mergeSources(ctx context.Context, names []string, to string) (sources []string, _ error) {
	for i, name := range append(slices.Clone(names), to) {
		project, found, err := optional(m.store.ProjectNamed(ctx, nameKey(name)))
		found = found || SameName(name, store.NoProject)
		switch {
		case err != nil:
			return nil, err
		case !found && i < len(names):
			return nil, op.Errorf(api.CodeProjectNotFound, "there is no project %q", Clean(name))
		case found && project != to && !slices.Contains(sources, project):
			sources = append(sources, project)
		}
	}
	return sources, nil
}

// move moves one project into another: the records first and the name last, so that after a crash the same merge
// finds what is left.
func (m *Memory) move(ctx context.Context, from op.Origin, source, to string, moved *api.Moved) error {
	ids, err := m.store.RecordIDs(ctx, source)
	if err != nil {
		return err
	}
	err = m.inBatches(ctx, from, len(ids), func(w writer, i int) error { return w.moveRecord(ids[i], source, to, moved) })
	if err != nil {
		return err
	}
	return m.write(ctx, from, func(w writer) error {
		savedMeanwhile, err := w.RecordIDs(ctx, source)
		if err != nil {
			return err
		}
		for _, id := range savedMeanwhile {
			if err := w.moveRecord(id, source, to, moved); err != nil {
				return err
			}
		}
		sessions, err := w.MoveProject(source, to)
		moved.Sessions += int(sessions)
		return err
	})
}

func (w writer) moveRecord(id int64, source, to string, moved *api.Moved) error {
	r, found, err := optional(w.Record(w.ctx, id))
	if !found || r.Project != source {
		return err
	}
	switch r.Kind {
	case store.KindNote:
		moved.Notes++
	case store.KindPrompt:
		moved.Prompts++
	}
	r.Project = to
	return w.replace(r)
}

// SetCapture sets whether a project's prompts are kept from now on, and returns which project that is.
func (m *Memory) SetCapture(ctx context.Context, from op.Origin, in api.Capture) (_ api.Capture, err error) {
	if in.Project, err = m.Project(ctx, from, in.Project); err != nil {
		return in, err
	}
	corpus, err := m.store.Corpus(ctx, store.PromptsShelf, in.Project)
	if err != nil {
		return in, err
	}
	in.Prompts = corpus.Records

	err = m.write(ctx, from, func(w writer) (err error) {
		if in.Project, err = w.registerProject(in.Project); err != nil {
			return err
		}
		return w.CapturePrompts(in.Project, in.On)
	})
	return in, err
}
