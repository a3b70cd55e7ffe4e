package memory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/op"
	"mimir/store"
)

// Labelled returns the project that a client means by the name of its folder, under which it registered its session.
// If the name stands for several projects, the client's working folder decides. Ended sessions count too, since
// pi-engram ends its session at each summary and then goes on.
func (m *Memory) Labelled(ctx context.Context, from op.Origin, label string) (string, error) {
	named, isProject, err := optional(m.store.ProjectNamed(ctx, nameKey(label)))
	if err != nil {
		return "", err
	}
	sessions, err := m.store.SessionsLabelled(ctx, Clean(label))
	if err != nil || len(sessions) == 0 {
		return cmp.Or(named, Clean(label)), err
	}
	var projects []string
	if isProject {
		projects = append(projects, named)
	}
	for _, s := range sessions {
		projects = append(projects, cmp.Or(s.Project, store.NoProject))
	}
	slices.Sort(projects)
	projects = slices.Compact(projects)
	if len(projects) == 1 {
		return projects[0], nil
	}

	folder := ""
	if from.FindFolder != nil {
		folder = from.FindFolder()
	}
	for _, s := range sessions {
		if sameFolder(s.Directory, folder) {
			return cmp.Or(s.Project, store.NoProject), nil
		}
	}
	// A client that is in none of the sessions' folders, such as curl, means the project that has the name.
	isLiveElsewhere := func(s store.Session) bool { return s.Project != named && stateOf(s) == api.SessionLive }
	if isProject && folder != "" && !slices.ContainsFunc(sessions, isLiveElsewhere) {
		return named, nil
	}
	return "", op.Errorf(op.CodeInvalidParams,
		"%q stands for several projects (%s), and Mimir cannot tell which is yours. For Pi, run "+
			"`mimir-tui setup pi`. Otherwise send the project's own name, with your folder in the header Mimir-Folder",
		Clean(label), strings.Join(projects, ", "))
}
