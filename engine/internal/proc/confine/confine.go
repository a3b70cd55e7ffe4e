// Package confine keeps a command to its workspace, and from the network.
//
// Landlock limits the files, and seccomp the sockets. Where the system also allows namespaces, the command gets its
// own: mounts that hide folders and keep repositories read-only, processes that end with it, and a loopback on which
// its tests can serve. Without them it can open no socket of the network at all, and a Guard undoes what it planted in
// a repository.
package confine

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Policy is what a command may reach. Its paths are absolute, and hold no links.
type Policy struct {
	// Writable has the only folders that it may change.
	Writable []string `json:"writable"`
	// Hidden has the files and folders that it may not read.
	Hidden []string `json:"hidden"`
	// Repositories has each .git and each folder of hooks, within Writable, from which git would take commands to run.
	Repositories []string `json:"repositories"`
	Network      bool     `json:"network"`
}

// Means is what a system has to confine with.
type Means struct {
	// Landlock is the version of its interface, or zero.
	Landlock   int  `json:"landlock"`
	Namespaces bool `json:"namespaces"`
}

// leastLandlock is the first version that stops the truncating of a file. It came with Linux 6.2.
const leastLandlock = 3

// AreEnough reports whether a command can be confined with them.
func (m Means) AreEnough() bool { return m.Landlock >= leastLandlock }

// around returns the fewest paths that have all of a folder except what is hidden in it. Landlock can only allow.
func around(folder string, hidden []string) (paths []string) {
	isInside := func(path string) bool { return strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/") }
	switch {
	case slices.Contains(hidden, folder):
		return nil
	case !slices.ContainsFunc(hidden, isInside):
		return []string{folder}
	}
	entries, _ := os.ReadDir(folder) // what cannot be listed stays closed
	for _, entry := range entries {
		if entry.Type() != os.ModeSymlink { // what a link leads to is allowed, or not, where it is
			paths = append(paths, around(filepath.Join(folder, entry.Name()), hidden)...)
		}
	}
	return paths
}
