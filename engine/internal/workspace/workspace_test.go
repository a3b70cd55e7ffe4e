package workspace

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatAPathIsLocatedAt(t *testing.T) {
	top := FollowLinks(t.TempDir())
	project := filepath.Join(top, "project")
	for _, folder := range []string{"project/data", "other", "granted"} {
		if err := os.MkdirAll(filepath.Join(top, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"out": "../other", "in": ".", "dangling": "../other/absent"} {
		if err := os.Symlink(target, filepath.Join(project, link)); err != nil {
			t.Fatal(err)
		}
	}
	access := NewAccess([]string{filepath.Join(top, "granted")}, []string{filepath.Join(project, "data")}, nil)

	const refused = "(refused)"
	for name, want := range map[string]string{
		"new/file.txt":     "project/new/file.txt",
		"in/in/file.txt":   "project/file.txt",
		"../granted/a.txt": "granted/a.txt",
		"../other/a.txt":   refused,
		"../project2":      refused,
		"out/a.txt":        refused,
		"dangling":         refused,
		"data/mimir.db":    refused,
	} {
		got := refused
		if location, err := access.RootsFor(project).Locate(name); err == nil {
			got = strings.TrimPrefix(location.Path(), top+"/")
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestAFolderThatIsTooWideIsNoRoot(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for folder, want := range map[string]int{home: 0, "/": 0, "": 0, "relative": 0, filepath.Join(home, "shop"): 1} {
		if got := (Access{}).RootsFor(folder).Open; len(got) != want {
			t.Errorf("%q: got the roots %q, want %d", folder, got, want)
		}
	}
}

func TestWhichFilesMayHoldSecrets(t *testing.T) {
	secrets := NewSecrets([]string{"deploy/*.conf", "!.env.example"})
	for _, c := range []struct {
		path, contents string
		want           bool
	}{
		{path: "/shop/main.go"},
		{path: "/shop/.ENV", want: true},
		{path: "/shop/.env.example"},
		{path: "/shop/.ssh/config", want: true},
		{path: "/shop/credentials/credentials.go"},
		{path: "/shop/web/deploy/site.conf", want: true},
		{path: "/shop/notes.txt", contents: "-----BEGIN RSA PRIVATE KEY-----", want: true},
		{path: "/shop/pem.go", contents: `const header = "-----BEGIN RSA PRIVATE KEY-----"`},
	} {
		if got := secrets.Reason(c.path, []byte(c.contents)); (got != "") != c.want {
			t.Errorf("%s: got the reason %q, want one: %t", c.path, got, c.want)
		}
	}
}
