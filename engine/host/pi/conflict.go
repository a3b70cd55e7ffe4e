package pi

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"mimir/engine/host"
	"mimir/engine/host/edit"
)

// engramPackage matches a source or a path of Engram's packages for Pi, whose tools have the same names as Mimir's.
var engramPackage = regexp.MustCompile(
	`(?i)(?:^|[/:])(?:(?:pi|gentle)-engram(?:\.git)?(?:$|[@/#])|engram(?:\.[jt]s)?/?$)`)

// resourceKinds are the names both of the lists in Pi's settings and of the folders that Pi loads from.
var resourceKinds = []string{"packages", "extensions", "skills"}

// Conflict implements host.Installer. It looks for Engram in Pi's settings and in Pi's folders.
func (Host) Conflict() (*host.Conflict, error) {
	var (
		plan    edit.Plan
		entries []string
	)
	plan.EditJSON(filepath.Join(configFolder(), "settings.json"), func(root edit.Node) {
		entries = dropEngramEntries(root)
	})
	settingsChanges, err := plan.Result()
	paths := findEngramFiles()
	if len(entries)+len(paths) == 0 {
		return nil, err
	}

	backup := unusedPath(filepath.Join(configFolder(), "replaced-by-mimir"))
	return &host.Conflict{
		Name:    "pi-engram",
		Sources: slices.Concat(entries, paths),
		Disable: func() error { return moveToBackup(backup, paths, settingsChanges) },
		Backup:  backup,
		Advice:  "`mimir-tui memory import` brings its notes over.",
	}, err
}

// dropEngramEntries removes Engram from the lists in Pi's settings, and returns the sources that it removed.
func dropEngramEntries(root edit.Node) (dropped []string) {
	for _, kind := range resourceKinds {
		root.DropIn([]string{kind}, func(entry edit.Entry) bool {
			source, isString := entry.Value().(string)
			if !isString {
				source, _ = entry.Find("source").Value().(string)
			}
			if !engramPackage.MatchString(source) {
				return false
			}
			dropped = append(dropped, source)
			return true
		})
	}
	return dropped
}

func findEngramFiles() (paths []string) {
	for _, kind := range resourceKinds {
		folder := filepath.Join(configFolder(), kind)
		files, _ := os.ReadDir(folder) // Pi loads nothing from a folder that cannot be read
		for _, file := range files {
			if engramPackage.MatchString(file.Name()) {
				paths = append(paths, filepath.Join(folder, file.Name()))
			}
		}
	}
	return paths
}

// moveToBackup moves files to the backup folder, and copies Pi's settings there before it changes them.
func moveToBackup(backup string, paths []string, settingsChanges edit.Changes) error {
	if err := os.MkdirAll(backup, 0o700); err != nil {
		return err
	}
	for _, path := range paths {
		kind := filepath.Base(filepath.Dir(path))
		if err := os.Rename(path, filepath.Join(backup, kind+"-"+filepath.Base(path))); err != nil {
			return err
		}
	}
	for _, change := range settingsChanges {
		saveOriginal := edit.Change{Path: filepath.Join(backup, "settings.json"), After: change.Before}
		if err := (edit.Changes{saveOriginal, change}).Apply(); err != nil {
			return err
		}
	}
	return nil
}

// unusedPath adds a number to a path that is taken, so that the backup of an earlier set-up is kept.
func unusedPath(path string) string {
	candidate := path
	for n := 2; ; n++ {
		if _, err := os.Lstat(candidate); err != nil {
			return candidate
		}
		candidate = fmt.Sprintf("%s-%d", path, n)
	}
}
