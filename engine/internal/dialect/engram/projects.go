package engram

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
)

type totals struct {
	Sessions     int      `json:"total_sessions"`
	Observations int      `json:"total_observations"`
	Prompts      int      `json:"total_prompts"`
	Projects     []string `json:"projects"`
}

// totals counts the contents of one project, or of all projects if project is empty.
func (s Services) totals(ctx context.Context, project string) (totals, error) {
	projects, err := s.Memory.Projects(ctx)
	sum := totals{Projects: []string{}}
	for _, p := range projects {
		if project != "" && p.Name != project {
			continue
		}
		sum.Sessions += p.Sessions
		sum.Observations += p.Notes
		sum.Prompts += p.Prompts
		if p.Name != "" && p.Notes > 0 {
			sum.Projects = append(sum.Projects, p.Name)
		}
	}
	return sum, err
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(other string) bool { return other == name })
}

type projectArguments struct {
	Project string `json:"project,omitempty"`
}

type statsReply struct {
	envelope
	totals
}

func (s Services) stats(ctx context.Context, _ op.Origin, in projectArguments) (statsReply, error) {
	resolved, err := s.Memory.ResolveProject(ctx, op.Origin{}, in.Project)
	if err != nil {
		return statsReply{}, err
	}
	sum, err := s.totals(ctx, resolved.Project)
	message := fmt.Sprintf("Memory%s:\n- Sessions: %d\n- Observations: %d\n- Prompts: %d\n- Projects: %s",
		inProject(resolved.Project), sum.Sessions, sum.Observations, sum.Prompts,
		search.Line(strings.Join(sum.Projects, ", "), 4096))
	return statsReply{envelope: replyAt(resolved, message), totals: sum}, err
}

type currentProject struct {
	Project       string   `json:"project"`
	ProjectSource string   `json:"project_source"`
	ProjectPath   string   `json:"project_path"`
	Folder        string   `json:"cwd"`
	Available     []string `json:"available_projects"`
	Warning       string   `json:"warning,omitempty"`
}

func (s Services) currentProject(ctx context.Context, from op.Origin, _ op.None) (currentProject, error) {
	resolved, err := s.Memory.ResolveProject(ctx, from, "")
	if err != nil {
		return currentProject{}, err
	}
	all, err := s.totals(ctx, "")
	current := currentProject{
		Project:       resolved.Project,
		ProjectSource: resolved.Source,
		ProjectPath:   resolved.Path,
		Folder:        from.Folder,
		Available:     all.Projects,
		Warning:       "",
	}
	if resolved.Project == "" {
		current.Warning = "this connection has no working folder, or only the home folder, so name the project in each call"
	}
	return current, err
}

type folderQuery struct {
	Folder string `json:"cwd,omitempty"`
}

// getCurrentProject is currentProject for the folder that a client names, or else for the one that it runs in.
func (s Services) getCurrentProject(ctx context.Context, from op.Origin, in folderQuery) (currentProject, error) {
	from.Folder = cmp.Or(strings.TrimSpace(in.Folder), from.Folder)
	if from.Folder == "" && from.FindFolder != nil {
		from.Folder = from.FindFolder()
	}
	if from.Folder != "" && !filepath.IsAbs(from.Folder) {
		return currentProject{}, op.Errorf(op.CodeInvalidParams, "cwd must be an absolute path")
	}
	return s.currentProject(ctx, from, op.None{})
}

type projectList struct {
	Projects []listedProject `json:"projects"`
	Count    int             `json:"count"`
}

type listedProject struct {
	Name         string   `json:"name"`
	Observations int      `json:"observation_count"`
	Sessions     int      `json:"session_count"`
	Prompts      int      `json:"prompt_count"`
	Directories  []string `json:"directories"`
}

func (s Services) listProjects(ctx context.Context, _ op.Origin, _ op.None) (projectList, error) {
	projects, err := s.Memory.Projects(ctx)
	listed := []listedProject{}
	for _, p := range projects {
		if p.Name != "" {
			listed = append(listed, listedProject{
				Name:         p.Name,
				Observations: p.Notes,
				Sessions:     p.Sessions,
				Prompts:      p.Prompts,
				Directories:  p.Directories,
			})
		}
	}
	return projectList{Projects: listed, Count: len(listed)}, err
}

type mergeArguments struct {
	From string `json:"from" jsonschema:"Comma-separated names. They may differ from to only in case, spacing, - and _."`
	To   string `json:"to"`
}

type mergeReply struct {
	Result       string `json:"result"`
	Project      string `json:"project"`
	Observations int    `json:"observations_updated"`
	Sessions     int    `json:"sessions_updated"`
	Prompts      int    `json:"prompts_updated"`
}

// mergeProjects merges only different spellings of one name.
// Merging two distinct projects cannot be undone, so that is left to the operator.
func (s Services) mergeProjects(ctx context.Context, from op.Origin, in mergeArguments) (mergeReply, error) {
	merge := api.Merge{
		From: without(dialect.ListOf(strings.Split(in.From, ","), memory.Clean), ""),
		To:   memory.Clean(in.To),
	}
	for _, name := range merge.From {
		if !memory.SameName(name, merge.To) {
			return mergeReply{}, op.Errorf("INVALID_PROJECT",
				"%q is not another spelling of %q; the operator can merge them with `mimir-tui memory merge`", name, merge.To)
		}
	}

	moved, err := s.Memory.Merge(ctx, from, merge)
	result := fmt.Sprintf("Every spelling now stands for %q. Moved: %d observations, %d sessions, %d prompts",
		merge.To, moved.Notes, moved.Sessions, moved.Prompts)
	return mergeReply{
		Result:       result,
		Project:      merge.To,
		Observations: moved.Notes,
		Sessions:     moved.Sessions,
		Prompts:      moved.Prompts,
	}, err
}
