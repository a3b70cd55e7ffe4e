//go:build real

package main

import (
	"fmt"
	"slices"
	"testing"

	"mimir/engine/api"
)

func TestRealAgentsAreGivenMemoryAndToldOfCorrections(t *testing.T) {
	r := newBoardRig(t, agentNames...)
	r.start("codex").quit() // so that its hooks are trusted
	r.mustRun("memory", "save", "Staging", "The region is quince-0.")
	r.mustRun("memory", "pin", "1")
	r.mustRun("memory", "recall", "on")
	r.mustRun("sessions", "import", "--yes")

	for i, name := range agentNames {
		a := r.startAgent(name)
		r.model.On("", say("Shipped")) // some agents send what Mimir adds as a message of its own
		r.model.TakeBodies()
		a.typePrompt(a.title)
		session := a.awaitActivity(api.ActivityYourTurn, "Shipped")
		wantContains(t, r.model.TakeBodies(), fmt.Sprint("The region is quince-", i))

		notes := query[api.Found](r.user, "memory", "search").Hits
		old := fmt.Sprint(notes[0].ID)
		readers := query[api.RecordDetail](r.user, "memory", "show", old).Readers
		wantEqual(t, "the note's reader", readers[0].Session, session.ID)
		r.mustRun("memory", "save", "Staging", fmt.Sprint("The region is quince-", i+1, "."), "--supersedes", old)

		r.model.On("", say("Carried on"))
		a.typePrompt("Carry on")
		a.awaitActivity(api.ActivityYourTurn, "Carried on")
		wantContains(t, r.model.TakeBodies(), fmt.Sprint("superseded by: [manual] **Staging**: The region is quince-", i+1))

		r.mustRun("sessions", "import", "--again")
		events := query[api.SessionDetail](r.user, "sessions", "show", session.ID).Events
		prompts := slices.DeleteFunc(events, func(event api.SessionEvent) bool { return event.Kind != api.EventPrompt })
		wantEqual(t, name+"'s prompts", len(prompts), 2)
		a.quit()
	}
}
