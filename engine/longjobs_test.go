package engine_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"mimir/engine/api"
	"mimir/engine/op"
)

const longJobNotes = 6000

// notesIn returns how many notes a project has.
func (m *mimir) notesIn(project string) int {
	m.Helper()
	for _, p := range call(m, api.ListProjects, op.None{}).Projects {
		if p.Name == project {
			return p.Notes
		}
	}
	return 0
}

// wantWritesDuring saves prompts for as long as a job runs, and wants one of them stored while a project has
// only some of the job's notes.
func (m *mimir) wantWritesDuring(name, project string, job func() error) {
	m.Helper()
	done := make(chan error, 1)
	go func() { done <- job() }()
	interleaved := false
	deadline := time.Now().Add(waitLimit)
	for len(done) == 0 {
		if time.Now().After(deadline) {
			m.Fatalf("%s did not end within %v", name, waitLimit)
		}
		m.hookPrompt("Go on")
		if notes := m.notesIn(project); notes > 0 && notes < longJobNotes {
			interleaved = true
		}
	}
	if err := <-done; err != nil {
		m.Fatalf("%s: %v", name, err)
	}
	if !interleaved {
		m.Errorf("%s: got no prompt stored until it had ended, want some meanwhile", name)
	}
}

func TestOtherWritesGoOnDuringALongJob(t *testing.T) {
	skipIfShort(t)
	m := open(t, obedient)
	file := m.manyNotes(longJobNotes)
	m.wantWritesDuring("import", "old", func() error {
		_, err := try(m, api.ImportMemory, api.Import{Path: file})
		return err
	})
	m.wantWritesDuring("merge", "new", func() error {
		_, err := try(m, api.MergeProjects, api.Merge{From: []string{"old"}, To: "new"})
		return err
	})

	one := m.searchIDs(api.Search{Limit: 1})
	token := at(m.mustTool("memory_clear", `{"type":"ALL"}`), "confirmationId")
	m.wantWritesDuring("clear", "new", func() error {
		_, err := m.tool("memory_clear", `{"type":"ALL","confirm":true,"confirmationId":%q}`, token)
		return err
	})
	m.wantWritesDuring("restore", "new", func() error {
		_, err := try(m, api.ChangeRecords, api.RecordChange{IDs: one, Action: api.RestoreAll})
		return err
	})
	if got := m.notesIn("new"); got != longJobNotes {
		t.Errorf("got %d notes at the end, want %d", got, longJobNotes)
	}
}

func TestAnInterruptedImportIsFinishedByTheNext(t *testing.T) {
	m := open(t, obedient)
	file := api.Import{Path: m.manyNotes(longJobNotes)}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	done := make(chan error, 1)
	go func() {
		_, err := api.ImportMemory.Call(ctx, m.engine.Registry.As(m.origin), file)
		done <- err
	}()
	m.eventually(func() bool { return m.notesIn("old") > 0 })
	interrupt()
	_ = receive(t, done)
	m.restart()
	m.hookPrompt("Between the two")
	call(m, api.ImportMemory, file)
	m.wantReply("mem_stats", `{"project":"old"}`, "Sessions: 60\n", fmt.Sprintf("Observations: %d\n", longJobNotes))
	if got, want := m.record(longJobNotes).Title, fmt.Sprint("Note ", longJobNotes); got != want {
		t.Errorf("the last id: got %q, want %q", got, want)
	}
}

func TestAFaultInTheLastLinkOfAFileImportsNothing(t *testing.T) {
	m := open(t, obedient)
	file := m.tempFile("bad.json", `{"observations":[{"title":"t","content":"c"}],"links":[{"properties":[1]}]}`)
	if _, err := try(m, api.ImportMemory, api.Import{Path: file}); err == nil {
		t.Error("got no error, want one")
	}
	m.wantReply("mem_stats", `{}`, "Sessions: 0", "Observations: 0")
}
