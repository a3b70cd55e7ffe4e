package engine_test

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

// disk is a folder in which a test arranges repositories.
type disk struct {
	*mimir
	root string
}

// newDisk opens an engine beside an empty folder.
func newDisk(t *testing.T) disk {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return disk{mimir: open(t, obedient), root: root}
}

// sh runs commands in the root. `repo NAME` makes a repository with a first commit of its own.
func (d disk) sh(commands string) {
	d.Helper()
	const repo = `set -e; repo() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m "$1 $2"; }; `
	command := exec.CommandContext(d.Context(), "sh", "-c", repo+commands)
	command.Dir = d.root
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + d.root, "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.com",
	}
	if output, err := command.CombinedOutput(); err != nil {
		d.Fatalf("%s: %v\n%s", commands, err, output)
	}
}

// wantProject saves a note from a folder.
func (d disk) wantProject(folder, want string) {
	d.Helper()
	d.origin.Folder = filepath.Join(d.root, folder)
	if got := call(d.mimir, api.SaveNote, api.Draft{Title: "t", Content: "c"}).Project; got != want {
		d.Errorf("the project of %s: got %q, want %q", folder, got, want)
	}
}

// rewriteStore runs SQL on the store while the engine is stopped.
func (m *mimir) rewriteStore(statements string) {
	m.Helper()
	m.stop()
	db, err := sql.Open("sqlite3", filepath.Join(m.config.DataDir, "mimir.db"))
	if err != nil {
		m.Fatal(err)
	}
	if _, err := db.ExecContext(m.Context(), statements); err != nil {
		m.Fatal(err)
	}
	_ = db.Close()
	m.restart()
}

func TestPlainFoldersOfOneNameAreApartAndHomeIsNoProject(t *testing.T) {
	d := newDisk(t)
	t.Setenv("HOME", d.root)
	d.sh("mkdir -p work/app play/app; repo src/app; git init -q .")
	d.wantProject("work/app", "app")
	d.wantProject("play/app", "play/app")
	d.wantProject("src/app", "src/app")
	d.wantProject("", "")

	d.sh("repo work/app")
	d.wantProject("work/app", "app")
}

func TestEveryCloneOfARepositoryIsOneProject(t *testing.T) {
	d := newDisk(t)
	d.sh("repo shop; git -C shop remote add origin git@example.com:acme/shop.git")
	d.wantProject("shop", "shop")

	d.sh(`git clone -q shop local
		git clone -q shop alias; git -C alias remote set-url origin work:acme/shop.git
		git clone -q -o upstream shop fork; git -C fork commit -q --allow-empty -m more
		git clone -q --depth 1 "file://$PWD/fork" shallow; git -C shallow remote set-url origin https://example.com/acme/shop
		git -C shop remote set-url origin git@example.com:acme/store.git`)
	for folder := range strings.FieldsSeq("local alias fork shallow shop") {
		d.wantProject(folder, "shop")
	}
	d.sh(`git init -q ssh; git -C ssh remote add origin git@ssh.dev.azure.com:v3/acme/web/site
		git init -q https; git -C https remote add origin https://acme@dev.azure.com/acme/web/_git/site`)
	d.wantProject("ssh", "site")
	d.wantProject("https", "site")
}

func TestAProjectFollowsItsRepositoryAndNotItsPath(t *testing.T) {
	d := newDisk(t)
	d.sh("git init -q code/app")
	d.wantProject("code/app", "app")

	d.sh("git -C code/app commit -q --allow-empty -m first")
	d.wantProject("code/app", "app")

	d.sh("cp -R code/app renamed; rm -rf code/app; repo code/app other")
	d.wantProject("code/app", "code/app")
	d.wantProject("renamed", "app")

	d.sh("git -C renamed commit -q --amend --allow-empty -m rewritten; git -C renamed config core.editor vi")
	d.wantProject("renamed", "app")
}

func TestProjectsOfAnEarlierVersionAreKept(t *testing.T) {
	d := newDisk(t)
	d.sh("repo shop; git clone -q shop copy; mkdir -p old/app new/app")
	d.wantProject("shop", "shop")
	d.wantProject("old/app", "app")

	migration, err := os.ReadFile("../store/migrations/006_projects.sql")
	if err != nil {
		t.Fatal(err)
	}
	d.rewriteStore(`DROP TABLE root_commits; DROP TABLE reserved_ids; DROP INDEX undo_of_subject;
		DELETE FROM repositories WHERE project = 'app';
		ALTER TABLE repositories DROP COLUMN file_id; ALTER TABLE repositories DROP COLUMN stamp;
		ALTER TABLE rules DROP COLUMN repository; ALTER TABLE rules DROP COLUMN target;` + string(migration))
	d.wantProject("copy", "shop")
	d.wantProject("new/app", "new/app")
	d.wantProject("old/app", "app")
	d.wantProject("shop", "shop")
}

// allowAlways asks for a permission from a folder, and approves it with a standing rule.
func (d disk) allowAlways(folder, tool, input string) {
	d.Helper()
	ruled := d.requestPermission(
		d.Context(),
		op.Origin{Folder: filepath.Join(d.root, folder)},
		api.Permission{Tool: tool}, input,
	)
	call(d.mimir, api.Decide, api.Decision{ID: d.awaitPending(1)[0].ID, Approve: true, Rule: 1})
	receive(d, ruled)
}

// wantRuling relies on no console being open, so that a call which no rule covers goes back to its agent.
func (d disk) wantRuling(folder, tool, input string, want api.RulingOutcome) {
	d.Helper()
	from := op.Origin{Folder: filepath.Join(d.root, folder)}
	if got := receive(d,
		d.requestPermission(d.Context(), from, api.Permission{Tool: tool, OwnPrompt: true}, input)); got.Outcome != want {
		d.Errorf("%s %s in %s: got %s, want %s", tool, input, folder, got.Outcome, want)
	}
}

func TestARuleStopsHoldingWhenItsRepositoryOrFileIsReplaced(t *testing.T) {
	const command, write = `{"command":"make test"}`, `{"file_path":"docs/notes.md","content":"a"}`
	for name, change := range map[string]struct{ script, folder, tool, input string }{
		"another repository": {"rm -rf shop; repo shop other", "shop", "Bash", command},
		"another folder":     {"rm -rf plain; mkdir plain; repo plain", "plain", "Bash", command},
		"a linked subfolder": {"rmdir shop/docs; ln -s . shop/docs", "shop/docs", "Bash", command},
		"a link":             {"touch out; ln -s ../../out shop/docs/notes.md", "shop", "Write", write},
		"a dangling link":    {"ln -s ../../out shop/docs/notes.md", "shop", "Write", write},
		"a linked folder":    {"rmdir shop/docs; ln -s .. shop/docs", "shop", "Write", write},
	} {
		for version, rewrite := range map[string]string{
			"today":   "",
			"earlier": "UPDATE rules SET repository = '', target = ''",
		} {
			t.Run(name+"/"+version, func(t *testing.T) {
				d := newDisk(t)
				d.sh("repo shop; mkdir shop/docs plain")
				d.allowAlways(change.folder, change.tool, change.input)
				if rewrite != "" {
					d.rewriteStore(rewrite)
				}
				d.sh("git -C shop commit -q --allow-empty -m more; git -C shop remote add origin example.com:shop")
				d.wantRuling(change.folder, change.tool, change.input, api.Allow)
				d.sh(change.script)
				d.wantRuling(change.folder, change.tool, change.input, api.AskThere)
			})
		}
	}
}

func TestARuleCanBeMadeAgainForTheNewRepository(t *testing.T) {
	d := newDisk(t)
	for _, script := range []string{"repo shop", "rm -rf shop; repo shop other"} {
		d.sh(script)
		d.allowAlways("shop", "Bash", `{"command":"make"}`)
		d.wantRuling("shop", "Bash", `{"command":"make"}`, api.Allow)
	}
}

func TestARuleHoldsInAWorktreeAndNotInAFolderThatClaimsToBeOne(t *testing.T) {
	d := newDisk(t)
	d.sh("repo shop; git -C shop worktree add -q ../fix; mkdir copy; cp fix/.git copy/.git")
	d.allowAlways("shop", "Bash", `{"command":"make"}`)
	d.wantRuling("fix", "Bash", `{"command":"make"}`, api.Allow)
	d.wantRuling("copy", "Bash", `{"command":"make"}`, api.AskThere)
}

func TestABriefLeavesOutTheRunsOfOtherProjects(t *testing.T) {
	d := newDisk(t)
	d.sh("mkdir shop bank")
	for _, folder := range []string{"bank", "shop"} {
		d.origin.Folder = filepath.Join(d.root, folder)
		d.awaitApproval(d.start(spec("a>ask", gate("ask", `"prompt":"Ship the `+folder+`?"`)), `"x"`), "ask")
	}
	d.hookPrompt("Go on")
	brief := call(d.mimir, api.RecoverSession, api.Ref{}).Text
	wantContains(t, "the brief", brief, "Ship the shop?")
	wantLacks(t, "the brief", brief, "Ship the bank?")
}
