package main

import (
	"strings"
	"testing"
)

func TestNotesComeFromAMarkdownFolderAndAreKeptInAnother(t *testing.T) {
	u := newUser(t, echo)
	u.write("shop/.git/config", "")
	u.folder = u.home + "/shop"
	u.write("vault/Deploys.md", "\ufeffUse the\r\nvault.\r\n")

	wantContains(t, u.mustRun("memory", "import", "../vault", "--dry-run"), "This would import 1 note")
	wantContains(t, u.mustRun("memory", "import", "../vault"), "Imported 1 note")
	wantContains(t, u.mustRun("memory", "import", "../vault/Deploys.md"), "nothing new")
	wantContains(t, u.mustRun("memory", "export", "notes", "--markdown"), "Wrote 1 file")

	const file = "shop/notes/shop/deploys.md"
	u.write(file, strings.Replace(u.read(file), "vault.", "safe.", 1))
	u.wantFailure("shop/deploys.md: it has an edit", "memory", "export", "notes", "--markdown")
	wantContains(t, u.mustRun("memory", "import", "notes"), "newer revisions")
	wantContains(t, u.mustRun("memory", "import", "../vault"), "nothing new")
	wantInOrder(t, u.mustRun("memory", "show", "1"), "Use the\nsafe.", "revision 1", "Use the\nvault.")
	u.wantUsageError("needs a folder", "memory", "export", "--markdown")
}
