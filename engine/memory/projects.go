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

// Projects sums up every project, largest first. What belongs to none has no name.
func (m *Memory) Projects(ctx context.Context) ([]api.Project, error) {
	totals, err := m.store.Totals(ctx)
	if err != nil {
		return nil, err
	}
	sittings, err := m.store.Sittings(ctx)
	if err != nil {
		return nil, err
	}
	uncaptured, err := m.store.Uncaptured(ctx)
	byName := map[string]*api.Project{}
	named := func(name string) *api.Project {
		if byName[name] == nil {
			byName[name] = &api.Project{Name: name, Directories: []string{}, Types: []string{}}
		}
		return byName[name]
	}
	for _, total := range slices.DeleteFunc(totals, func(t store.Total) bool { return t.Kind == store.KindFile }) {
		switch p := named(total.Project); total.Kind {
		case store.KindNote:
			p.Notes, p.Types = p.Notes+total.Records, append(p.Types, total.Type)
		case store.KindPrompt:
			p.Prompts += total.Records
		}
	}
	for _, s := range sittings {
		named(s.Project).Sessions, named(s.Project).Directories = s.Count, s.Directories
	}
	for _, name := range uncaptured {
		named(name).Uncaptured = true
	}
	projects := []api.Project{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		projects = append(projects, *byName[name])
	}
	slices.SortStableFunc(projects, func(a, b api.Project) int { return cmp.Compare(b.Notes, a.Notes) })
	return projects, err
}

// Merge moves projects into another, which takes the spelling given. Their names stay as its aliases.
func (m *Memory) Merge(ctx context.Context, from op.Origin, merge api.Merge) (moved api.Moved, err error) {
	to := Clean(merge.To)
	if to == "" || len(merge.From) == 0 {
		return moved, op.Errorf(op.CodeInvalidParams, "name the projects to merge, and the one to merge them into")
	} else if SameName(to, store.NoProject) {
		return moved, op.Errorf(op.CodeInvalidParams, "%s is not a project, but where notes that have none are listed; name a project to merge into", store.NoProject)
	}
	err = m.write(ctx, from, func(w writer) error {
		for i, name := range append(slices.Clone(merge.From), to) {
			project, found, err := optional(w.ProjectNamed(ctx, nameKey(name)))
			found = found || SameName(name, store.NoProject)
			if err == nil && !found && i < len(merge.From) {
				err = op.Errorf(api.CodeProjectNotFound, "there is no project %q", Clean(name))
			}
			if err == nil && found && project != to {
				err = w.move(project, to, &moved)
			}
			if err != nil {
				return err
			}
		}
		return cmp.Or(checkNames(to), w.NameProject(nameKey(to), to))
	})
	return moved, err
}

func (w writer) move(from, to string, moved *api.Moved) error {
	ids, err := w.RecordIDs(w.ctx, from)
	if err != nil {
		return err
	}
	for _, id := range ids {
		r, err := w.Record(w.ctx, id)
		if r.Project = to; err == nil {
			err = w.replace(r)
		}
		switch {
		case err != nil:
			return err
		case r.Kind == store.KindNote:
			moved.Notes++
		case r.Kind == store.KindPrompt:
			moved.Prompts++
		}
	}
	sessions, err := w.MoveProject(from, to)
	moved.Sessions += int(sessions)
	return err
}

// SetCapture says whether a project's prompts are kept from now on, and returns which project that is.
func (m *Memory) SetCapture(ctx context.Context, from op.Origin, in api.Capture) (_ api.Capture, err error) {
	if in.Project, err = m.Project(ctx, from, in.Project); err != nil {
		return in, err
	}
	size, err := m.store.Corpus(ctx, store.PromptsShelf, in.Project)
	if in.Prompts = size.Records; err != nil {
		return in, err
	}
	err = m.write(ctx, from, func(w writer) (err error) {
		if in.Project, err = w.register(in.Project); err != nil {
			return err
		}
		return w.CapturePrompts(in.Project, in.On)
	})
	return in, err
}
