package owner

import (
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/mod/semver"
)

const release = "0.1.0"

// Version returns the release, with the time of its commit when Go recorded one.
func Version() string {
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return release
	}
	for _, setting := range build.Settings {
		if setting.Key != "vcs.time" {
			continue
		}
		if committed, err := time.Parse(time.RFC3339, setting.Value); err == nil {
			return release + "+" + committed.UTC().Format("20060102.150405")
		}
	}
	return release
}

// isNewer compares the releases, and then the commit times if both versions have one.
func isNewer(version, other string) bool {
	if order := semver.Compare("v"+version, "v"+other); order != 0 {
		return order > 0
	}
	_, committed, hasTime := strings.Cut(version, "+")
	_, otherCommitted, otherHasTime := strings.Cut(other, "+")
	return hasTime && otherHasTime && committed > otherCommitted
}
