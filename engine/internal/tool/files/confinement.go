package files

import (
	"os"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/proc"
	"mimir/engine/internal/proc/confine"
	"mimir/engine/internal/workspace"
	"mimir/engine/internal/workspace/repository"
)

// confinementFor returns how a command will really be confined, given what it asks for.
func confinementFor(network, unconfined bool) api.Confinement {
	switch {
	case unconfined || !proc.MeansOfConfinement().AreEnough():
		return api.NotConfined
	case network:
		return api.ConfinedWithNetwork
	}
	return api.Confined
}

// confinement returns what a command with this environment may reach. It is worked out for each command, since the one
// before may have added a repository or a toolchain.
func (w *Workspace) confinement(environment []string, network bool) *proc.Confinement {
	getenv := func(name string) string { return proc.Lookup(environment, name) }
	isInstalled := func(program string) bool {
		_, isFound := proc.FindProgram(program, environment)
		return isFound
	}
	folders := w.Open
	if w.Worktree != "" {
		folders = []string{w.Worktree}
	}

	policy := confine.Policy{Network: network, Hidden: slices.Clone(w.Private)}
	for _, folder := range slices.Concat(folders, []string{w.temporary.Path}, confine.Caches(getenv, isInstalled)) {
		policy.Writable = append(policy.Writable, workspace.FollowLinks(folder))
	}
	for _, folder := range folders {
		policy.Repositories = append(policy.Repositories, repository.CommandSources(folder)...)
	}
	if !w.ReadsCredentials {
		policy.Hidden = append(policy.Hidden, credentialsBeside(folders, getenv("HOME"))...)
	}
	return &proc.Confinement{Policy: policy, Means: proc.MeansOfConfinement()}
}

// credentialsBeside returns the usual places of credentials, in a command's home and in Mimir's. It leaves out a place
// that one of the working folders is in, as Codex's worktrees are in its own folder.
func credentialsBeside(folders []string, home string) (paths []string) {
	for _, home := range slices.Compact([]string{home, os.Getenv("HOME")}) {
		for _, path := range confine.Credentials(home) {
			path = workspace.FollowLinks(path)
			holds := func(folder string) bool { return workspace.Within(path, folder) }
			if home != "" && !slices.ContainsFunc(folders, holds) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
