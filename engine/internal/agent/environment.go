package agent

import (
	"os"
	"slices"
	"strings"
)

// basicVariables are what a command gets of Mimir's own environment, when it has nobody else's.
var basicVariables = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TZ", "TMPDIR"}

// minimalNotice tells the operator and the model that a command gets those alone.
const minimalNotice = "It runs in a minimal environment, since Mimir does not have that of whoever started the run."

// environment returns that of the commands of a run, given that of whoever started or resumed it, which may be nil.
func (c Config) environment(starters []string) []string {
	if starters == nil {
		starters = slices.DeleteFunc(os.Environ(), func(entry string) bool {
			return !slices.Contains(basicVariables, variableOf(entry))
		})
	}
	kept := slices.DeleteFunc(slices.Clone(starters), func(entry string) bool {
		return slices.Contains(c.KeyVariables, variableOf(entry))
	})
	return append(kept, c.Environment...)
}

func variableOf(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}
