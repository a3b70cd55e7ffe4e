package main

import (
	"archive/zip"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"mimir/engine/api"
)

func TestABackupUnderLoadIsWholeAndCanBeRestored(t *testing.T) {
	u := newUser(t, echo)
	a := u.agent()
	waiting := a.call("graph_execute", `{"graph_id":"parallel_council","input":"x","approve_before":"judge"}`).at("run_id")
	var saved atomic.Int64
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			_, ok := a.tryCall("memory_batch", `{"operation":"add_nodes","nodes":[{"type":"half"},{"type":"half"}]}`)
			if !ok {
				return
			}
			saved.Add(2)
		}
	}()
	u.eventually("saves are under way", func() bool { return saved.Load() > 10 })
	before := saved.Load()
	u.mustRun("backup", u.home+"/kept/copy")
	r := u.run("backup", u.home+"/kept/copy")
	wantExit(t, r, exitUsage)
	wantContains(t, r.stderr, "not there yet")
	_ = a.Close()
	receive(u, "the saves stop", stopped)
	u.mustRun("stop")

	mustSucceed(t, os.RemoveAll(u.home+"/data/mimir"))
	mustSucceed(t, os.Rename(u.home+"/kept/copy", u.home+"/data/mimir"))
	u.mustRun("approvals", "approve", u.awaitApprovals(1)[0].ID)
	u.eventually("the run goes on", func() bool { return u.show(waiting).Status == api.RunCompleted })
	var kept int64
	_, _ = fmt.Sscan(u.agent().call("memory_clear", `{"type":"half"}`).at("preview.deletedNodes"), &kept)
	wantAtLeast(t, "restored nodes", kept, before)
	wantEqual(t, "nodes left over from half a batch", kept%2, 0)
	wantMode(t, u.home+"/data/mimir/mimir.db", 0o600)
	wantContains(t, u.mustRun("runs", "verify", waiting), "verified")
}

var storeFixture = flag.String("store-fixture", "",
	"add a data folder of today's format to testdata/stores, under this name")

// writeFixture adds a data folder to testdata/stores. It uses no model and no folder, so that nothing of
// this machine is in it.
func writeFixture(u *user) {
	u.folder = "/"
	u.env = append(u.env, "MIMIR_PROJECT=shop")
	u.mustRun("memory", "save", "Pool size", "The pool is capped at 20. The password is swordfish.", "--project", "shop")
	u.mustRun("code", "save", "mine",
		u.write("mine.ts", `return (await Mimir.todo({operation: "create", title: "Ship it"})).todo.title`))
	u.mustRun("code", "run", "mine")
	u.mustRun("run", u.write("tasks.yaml", threeTasks), "--dry-run")
	u.mustRun("run", "parallel_council", "--input", "Is swordfish safe?", "--dry-run", "--approve-before", "judge",
		"--detach")
	u.awaitApprovals(1)
	u.mustRun("memory", "redact", "swordfish", "--yes")
	u.mustRun("backup", u.home+"/copy")
	_ = os.MkdirAll("testdata/stores", 0o750)
	file, _ := os.Create("testdata/stores/" + *storeFixture + ".zip")
	defer file.Close()
	archive := zip.NewWriter(file)
	mustSucceed(u, archive.AddFS(os.DirFS(u.home+"/copy")))
	mustSucceed(u, archive.Close())
}

// Fixtures are only ever added.
func TestEveryStoredFormatOpensWhole(t *testing.T) {
	if *storeFixture != "" {
		writeFixture(newUserAt(t, "http://127.0.0.1:1"))
	}
	fixtures, _ := filepath.Glob("testdata/stores/*.zip")
	if len(fixtures) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			u := newUser(t, echo)
			archive, err := zip.OpenReader(fixture)
			mustSucceed(t, err)
			mustSucceed(t, os.CopyFS(u.home+"/data/mimir", archive))
			_ = archive.Close()
			asked := u.awaitApprovals(1)[0]
			u.mustRun("approvals", "approve", asked.ID)
			u.eventually("its paused run goes on", func() bool { return u.show(asked.RunID).Status == api.RunCompleted })
			runs := query[api.Runs](u, "runs", "list").Runs
			for want, args := range map[string][]string{
				"capped at 20. The password is [REDACTED]": {"memory", "show", "1"},
				"Pool size":      {"memory", "search", "what is the cap?"},
				"Ship it":        {"code", "run", "mine"},
				"completed":      {"code", "list"},
				"tell-output.md": {"runs", "deliverables", runs[1].ID},
				"verified":       {"runs", "verify", runs[1].ID},
				"redacted":       {"runs", "verify", runs[0].ID},
			} {
				wantContains(t, u.mustRun(args...), want)
			}
		})
	}
}
