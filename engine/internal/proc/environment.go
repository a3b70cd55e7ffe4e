package proc

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Lookup returns the value of a variable in an environment, or nothing.
func Lookup(environment []string, name string) string {
	for _, entry := range slices.Backward(environment) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// FindProgram returns the path of a program on the PATH of an environment.
func FindProgram(name string, environment []string) (path string, isFound bool) {
	for _, folder := range filepath.SplitList(Lookup(environment, "PATH")) {
		if !filepath.IsAbs(folder) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path, true
		}
	}
	return "", false
}

// Without returns an environment less some variables.
func Without(environment []string, names ...string) []string {
	return slices.DeleteFunc(slices.Clone(environment), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}
