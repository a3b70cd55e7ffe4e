package agent

import (
	"os"

	"mimir/engine/internal/proc"
)

// basicVariables are what a command gets of Mimir's own environment, when it has nobody else's.
var basicVariables = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LC_ALL", "TZ", "TMPDIR"}

// minimalNotice tells the operator and the model that a command gets those alone.
const minimalNotice = "It runs in a minimal environment, since Mimir does not have that of whoever started the run."

// MinimalEnvironment returns that of a program which serves every run.
func (c Config) MinimalEnvironment() []string { return c.environment(nil) }

// environment returns that of the commands of a run, given that of whoever started or resumed it, which may be nil.
func (c Config) environment(starters []string) []string {
	if starters == nil {
		for _, name := range basicVariables {
			if value, isSet := os.LookupEnv(name); isSet {
				starters = append(starters, name+"="+value)
			}
		}
	}
	return append(proc.Without(starters, c.KeyVariables...), c.Environment...)
}
