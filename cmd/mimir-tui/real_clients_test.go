//go:build real

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// leastNode is what the conformance suite and Pi need.
const leastNode = 22

// installPackages returns a copy of a folder, with the packages that its package.json names.
func installPackages(t *testing.T, source string, flags ...string) string {
	t.Helper()
	version, _ := exec.CommandContext(t.Context(), "node", "--print", "parseInt(process.versions.node)").Output()
	if major, _ := strconv.Atoi(strings.TrimSpace(string(version))); major < leastNode {
		skipLoudly(t, "Node 22 or later is not on the PATH")
	}
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(source)); err != nil {
		t.Fatal(err)
	}
	arguments := []string{"install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"}
	install := exec.CommandContext(t.Context(), "npm", append(arguments, flags...)...)
	install.Dir = folder
	if output, err := install.CombinedOutput(); err != nil {
		skipLoudly(t, "the npm packages cannot be installed: "+string(output))
	}
	return folder
}

func TestRealMCPClients(t *testing.T) {
	folder := installPackages(t, "testdata/client")
	u := newUser(t, echo)
	node := func(t *testing.T, args ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), "node", args...)
		command.Dir = folder
		command.Env = u.env
		output, err := command.CombinedOutput()
		if err != nil {
			t.Errorf("%v\n%s", err, output)
		}
		return string(output)
	}
	self, _ := os.Executable()
	t.Run("the TypeScript SDK over stdio", func(t *testing.T) { node(t, "drive.js", "stdio", self) })
	t.Run("the TypeScript SDK over HTTP", func(t *testing.T) {
		node(t, "drive.js", "http", u.status().HTTP.URL, u.mustRun("token"))
	})

	u.mustRun("restart", "--no-auth") // the suite sends no token
	suite := filepath.Join("node_modules", ".bin", "conformance")
	address := u.status().HTTP.URL
	const scenarios = `server-initialize ping logging-set-level tools-list resources-list prompts-list
		server-sse-multiple-streams dns-rebinding-protection`
	for scenario := range strings.FieldsSeq(scenarios) {
		t.Run("conformance: "+scenario, func(t *testing.T) {
			output := node(t, suite, "server", "--url", address, "--scenario", scenario)
			wantContains(t, output, " 0 failed, 0 warnings")
			wantAbsent(t, output, "Passed: 0/")
		})
	}
}
