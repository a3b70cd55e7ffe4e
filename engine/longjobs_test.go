package engine_test

import (
	"context"
	"fmt"
	"testing"

	"mimir/engine/api"
	"mimir/engine/op"
)

const longJobNotes = 6000

func (m *mimir) notesIn(project string) int {
	m.Helper()
	for _, p := range call(m, api.ListProjects, op.None{}).Projects {
		if p.Name == project {
			return p.Notes
		}
	}
	return 0
}

// expectWritesDuring saves prompts for as long as a job runs, and wants one of them stored while a project has
// only some of the job's notes.
func (m *mimir) expectWritesDuring(name, project string, job func() error) {
	m.Helper()
	done := make(chan error, 1)
	go func() { done <- job() }()
	interleaved := false
	for len(done) == 0 {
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
	m.expectWritesDuring("import", "old", func() error {
		_, err := try(m, api.ImportMemory, api.Import{Path: file})
		return err
	})
	m.expectWritesDuring("merge", "new", func() error {
		_, err := try(m, api.MergeProjects, api.Merge{From: []string{"old"}, To: "new"})
		return err
	})
	one := m.found(api.Search{Limit: 1})
	token := at(m.mustTool("memory_clear", `{"type":"ALL"}`), "confirmationId")
	m.expectWritesDuring("clear", "new", func() error {
		_, err := m.tool("memory_clear", `{"type":"ALL","confirm":true,"confirmationId":%q}`, token)
		return err
	})
	m.expectWritesDuring("restore", "new", func() error {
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
	<-done
	m.restart()
	m.hookPrompt("Between the two")
	call(m, api.ImportMemory, file)
	m.said("mem_stats", `{"project":"old"}`, "Sessions: 60\n", fmt.Sprintf("Observations: %d\n", longJobNotes))
	if got, want := m.record(longJobNotes).Title, fmt.Sprint("Note ", longJobNotes); got != want {
		t.Errorf("the last id: got %q, want %q", got, want)
	}
}

func TestAFaultInTheLastLinkOfAFileImportsNothing(t *testing.T) {
	m := open(t, obedient)
	file := m.file("bad.json", `{"observations":[{"title":"t","content":"c"}],"links":[{"properties":[1]}]}`)
	if _, err := try(m, api.ImportMemory, api.Import{Path: file}); err == nil {
		t.Error("got no error, want one")
	}
	m.said("mem_stats", `{}`, "Sessions: 0", "Observations: 0")
}
