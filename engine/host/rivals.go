package host

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// engramPackage matches a source or a path of Engram's packages for Pi, whose tools have the names of ours.
var engramPackage = regexp.MustCompile(`(?i)(?:^|[/:])(?:(?:pi|gentle)-engram(?:\.git)?(?:$|[@/#])|engram(?:\.[jt]s)?/?$)`)

// Rivals is what Pi would load of Engram's packages.
type Rivals struct {
	// Sources names each: an entry in Pi's settings, or a file or folder.
	Sources []string
	// Aside is where Displace keeps what it took out.
	Aside string

	settings Changes
	files    []string
}

// FindRivals looks in Pi's settings and in its folders.
func FindRivals() (Rivals, error) {
	dir, lists := pi().Dir, []string{"packages", "extensions", "skills"}
	r := Rivals{Aside: unusedPath(filepath.Join(dir, "replaced-by-mimir"))}
	var p plan
	p.editJSON(filepath.Join(dir, "settings.json"), func(root node) {
		for _, name := range lists {
			root.dropIn([]string{name}, func(list node, e entry) bool {
				source, bare := list.at(e).plain().(string)
				if !bare {
					source, _ = list.at(e).find("source").plain().(string)
				}
				if engramPackage.MatchString(source) {
					r.Sources = append(r.Sources, source)
				}
				return engramPackage.MatchString(source)
			})
		}
	})
	for _, name := range lists {
		files, _ := os.ReadDir(filepath.Join(dir, name)) // a folder that Pi cannot read holds no rival
		for _, file := range files {
			if engramPackage.MatchString(file.Name()) {
				r.files = append(r.files, filepath.Join(dir, name, file.Name()))
			}
		}
	}
	r.Sources, r.settings = append(r.Sources, r.files...), p.changes
	return r, p.fault
}

// Displace takes them out of Pi's reach. It deletes nothing: files, and the settings as they were, go to Aside.
func (r Rivals) Displace() error {
	if err := os.MkdirAll(r.Aside, 0o700); err != nil {
		return err
	}
	for _, path := range r.files {
		if err := os.Rename(path, filepath.Join(r.Aside, filepath.Base(filepath.Dir(path))+"-"+filepath.Base(path))); err != nil {
			return err
		}
	}
	for _, change := range r.settings {
		if err := (Changes{{Path: filepath.Join(r.Aside, "settings.json"), after: change.before}, change}).Apply(); err != nil {
			return err
		}
	}
	return nil
}

// unusedPath numbers a path that is taken, so that what an earlier set-up put aside is kept.
func unusedPath(path string) string {
	candidate := path
	for n := 2; ; n++ {
		if _, err := os.Lstat(candidate); err != nil {
			return candidate
		}
		candidate = fmt.Sprintf("%s-%d", path, n)
	}
}
