//go:build real

package main

import (
	"os/exec"
	"testing"
)

func TestRealNpmTestPassesConfined(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil {
		skipLoudly(t, "npm is not on the PATH")
	}
	u := newDeveloper(t)
	u.write("shop/package.json", `{"name": "shop", "scripts": {"test": "node --test"}}`)
	u.write("shop/till.test.js", `const { test } = require("node:test");
const { execSync } = require("node:child_process");
test("the till opens", () => execSync("mktemp"));
`)
	u.wantConfinedPass("npm test", "pass 1")
}
