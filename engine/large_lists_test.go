package engine_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// document returns a text of about so many bytes, in which no stretch repeats.
func document(bytes int) string {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for text.Len() < bytes {
		fmt.Fprint(&text, random.IntN(1e6), " ")
	}
	return text.String()
}

func TestAListOfApprovalsDoesNotGrowWithTheirValues(t *testing.T) {
	m := open(t, obedient)
	text := document(1 << 20)
	gates := node("a", "map", `"input_key":"list","node":{"type":"human_approval","config":{"value_key":"text"}}`)
	id := m.start(spec("", gates), fmt.Sprintf(`{"text":%q,"list":%s}`, text, numberList(8)))
	pending := m.awaitPending(8)
	if got, want := len(jsonval.Encode(pending)), 6<<20; got > want {
		t.Errorf("the list has %d bytes, want at most %d", got, want)
	}
	if got := api.Display(call(m, api.GetApproval, api.Ref{ID: pending[7].ID}).Value); got != text {
		t.Errorf("the last approval has %d bytes, want %d", len(got), len(text))
	}

	call(m, api.CancelRun, api.Ref{ID: id})
	m.restart()
	decided := call(m, api.ListApprovals, api.Limit{Limit: 100}).Decided
	if got, want := len(jsonval.Encode(decided)), 6<<20; got > want {
		t.Errorf("the history has %d bytes, want at most %d", got, want)
	}

	got := call(m, api.VerifyRun, api.Ref{ID: id})
	wantEqual(t, "the verdict", got.State, api.Verified)
	wantEqual(t, "verified approvals", got.Approvals, 8)
}

func TestScriptsThatShareAnInputStoreItOnce(t *testing.T) {
	skipIfShort(t)
	m := openWithoutTsc(t, obedient)
	text := document(500_000)
	scripts := node("a", "map",
		`"input_key":"list","node":{"type":"code","config":{"input_key":"text","code":"return 1"}}`)
	m.expect(m.run(spec("", scripts), fmt.Sprintf(`{"text":%q,"list":%s}`, text, numberList(8))), "status", "completed")

	m.restart()
	files, _ := filepath.Glob(filepath.Join(m.config.DataDir, "*.db"))
	info, err := os.Stat(files[0])
	if err != nil {
		t.Fatal(err)
	}
	if got, want := info.Size(), int64(2_500_000); got > want {
		t.Errorf("the store has %d bytes, want at most %d", got, want)
	}
}
