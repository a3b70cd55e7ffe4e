package main

import (
	"path/filepath"
	"testing"

	"mimir/engine/api"
)

func TestTheConsoleFollowsLinksAndKeepsTodosAndLocks(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent()
	a.callText("mem_save", `{"title":"Pool size","content":"Twenty is enough."}`)
	a.call("memory_node",
		`{"operation":"add","type":"concept","properties":{"id":"bp","name":"Backpressure","owner":{"team":"db"}}}`)
	list := a.call("todo_list", `{"operation":"create","title":"Release"}`).at("list.id")
	task := a.call("todo", `{"operation":"create","title":"Tag it","list_id":%q}`, list).at("todo.id")
	a.call("todo", `{"operation":"create","title":"Build it","status":"completed","list_id":%q}`, list)
	a.call("memory_batch", `{"operation":"add_edges","edges":[
		{"source":1,"target":"bp","type":"relates_to"},{"source":%q,"target":"bp","type":"depends_on"}]}`, task)
	a.call("memory_lock", `{"operation":"acquire","node_id":%q,"agent_id":"worker-7"}`, task)

	c := u.console(110, 30)
	c.press("3/twenty\r", "→ relates_to  #2 Backpressure", "by words only")
	c.press("l", "#1 › #2", `owner: {"team":"db"}`, "← depends_on  #4 Tag it")
	c.press("l", "Follow a link")
	c.press("tag\r", "#1 › #2 › #4", "worker-7, for 4m more")
	c.press("hh", "╭ #1 ", "Twenty is enough.")

	c.press("]]", "[Todos]", " 1/2", "○ Tag it", "✓ Build it")
	c.press("]", "[Locks]", "worker-7", "ctrl+l release the lock")
	c.press("\x0c", "Release 1 lock?")
	c.press("y", "Nothing is locked.")

	token := a.call("memory_clear", `{"type":"ALL"}`).at("confirmationId")
	a.call("memory_clear", `{"type":"ALL","confirm":true,"confirmationId":%q}`, token)
	c.click("Notes", "No agent has saved")
	c.press("|deleted\r", "╭ Deleted", "U restore all")
	c.press("U", "restored 5 records")
	wantAt(t, a.call("memory_edge", `{"operation":"get","node_id":"bp"}`), "count", "2")
}

func TestFoldersAreAddedSeenAndRemoved(t *testing.T) {
	u := newUser(t, echo)
	u.write("shop/.env", "KEY=1")
	u.write("shop/db/pool.go", "package db\n\n// Open sizes the pool.\n")
	u.folder = u.home
	u.env = append(u.env, "MIMIR_ROOTS="+u.home)
	wantContains(t, u.run("folders", "add", "shop").stdout, "/shop: 1 file, 1 skipped, watched")
	found := u.mustRun("memory", "search", "--files", "pool size") + u.mustRun("folders", "skipped", "shop")
	wantInOrder(t, found, "/shop/db/pool.go:1-3", ".env: may hold secrets")
	r := u.run("folders", "add", "absent")
	wantNonzeroExit(t, r)
	wantContains(t, r.stderr, "there is no folder")

	c := u.console(110, 30)
	c.press("3[", "[Folders]", "1 file, 1 skipped", ".env  may hold secrets", "words only")
	u.write("shop/README.md", "The heron is our mascot.")
	c.waitFor("2 files")
	c.press("[/heron\r", "[Files]", "README.md", "1 The heron is our mascot.")
	c.pressUntil("d", "follows the disk")

	u.agent().call("remove_folder", `{"path":"shop"}`)
	c.press("]", "removed by an agent")
	c.press("u", "2 files")
	c.press("d", "Remove 1 folder?")
	c.press("y", "No folder is indexed.")
	c.press("n~/shop/db\r\r", "✓ db", "1 file")
	u.mustRun("folders", "remove", "shop/db")
	wantEqual(t, "listed folders", len(query[api.Folders](u, "folders", "list").Folders), 0)
}

func TestOneOptionOfAFolderIsTurnedOffAndTheRestHold(t *testing.T) {
	u := newUser(t, echo)
	folder := filepath.Dir(u.write("shop/a.txt", "heron"))
	u.mustRun("folders", "add", folder, "--shallow", "--words-only", "--ignore", "b.txt")

	deep := query[api.Folder](u, "folders", "add", folder, "--shallow=false")
	wantEqual(t, "shallow", deep.Shallow, false)
	wantEqual(t, "words-only", deep.WordsOnly, true)
	wantEqual(t, "ignore patterns", len(deep.Ignore), 1)

	embedded := query[api.Folder](u, "folders", "add", folder, "--words-only=false")
	wantEqual(t, "shallow", embedded.Shallow, false)
	wantEqual(t, "words-only", embedded.WordsOnly, false)
	wantEqual(t, "ignore patterns", len(embedded.Ignore), 1)
}
