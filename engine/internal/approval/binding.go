package approval

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"mimir/engine/api"
	"mimir/engine/internal/workspace/repository"
	"mimir/store"
)

// bindPaths adds to a request for a permission what its paths stand for at this moment. A rule that is made from the
// request holds only while they stand for the same, so no other repository and no new link inherits it.
func bindPaths(ctx context.Context, request store.Request) store.Request {
	if request.Ask == nil || request.Ask.Kind != store.AskPermission || request.Ask.Home == "" {
		return request
	}
	ask := *request.Ask
	ask.Repository = repository.Find(ask.Folder).Identity(ctx)
	ask.Target = followLinks(api.InputOf(request.Value).Subject(ask.Folder))
	request.Ask = &ask
	return request
}

// followLinks returns the file that a write to an absolute path would reach, whether or not that exists.
func followLinks(path string) string {
	const maxLinks = 255 // more than a kernel follows
	missing := ""
	for links := 0; links < maxLinks && filepath.IsAbs(path); {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return filepath.Join(resolved, missing)
		}
		// No path is cleaned, since .. after a link leads elsewhere.
		dir, name := filepath.Split(strings.TrimRight(path, "/"))
		target, err := os.Readlink(dir + name)
		switch {
		case err != nil:
			missing = filepath.Join(name, missing)
			path = dir
			continue
		case filepath.IsAbs(target):
			path = target
		default:
			path = dir + target
		}
		links++
	}
	return filepath.Join(path, missing)
}

// BindEarlierRules binds the rules that an earlier version stored to what their paths stand for now. A rule whose
// folder is missing, or is not a work tree, is bound by its first use.
func (q *Queue) BindEarlierRules(ctx context.Context) error {
	rules, err := q.store.Rules(ctx)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		isGitDir := exists(rule.Home+"/HEAD") && exists(rule.Home+"/objects") // of a submodule or a bare repository
		if rule.Repository != "" || !exists(rule.Home) || isGitDir {
			continue
		}
		rule.Repository = repository.Find(rule.Home).Identity(ctx)
		rule.Target = earlierTarget(rule)
		if err := q.store.Write(ctx, func(tx *store.Tx) error { return tx.AddRule(rule) }); err != nil {
			return err
		}
	}
	return nil
}

// earlierTarget returns the target that api.OfferedRules would give the rule. It does not follow a link that leads
// out of the rule's home, which the operator may never have seen.
func earlierTarget(rule store.Rule) string {
	path := api.InputOf([]byte(rule.Subject)).Subject(rule.Home)
	if path == repository.Find(rule.Home).Path {
		return ""
	}
	target := followLinks(path)
	namedInside := strings.HasPrefix(filepath.Clean(path), rule.Home+"/")
	if namedInside && !strings.HasPrefix(target, followLinks(rule.Home)+"/") {
		return filepath.Clean(path)
	}
	return target
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
