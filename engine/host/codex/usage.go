package codex

import (
	"cmp"
	"fmt"

	"mimir/engine/api"
	"mimir/engine/host/transcript"
)

// tokens is a count in a transcript. Its input includes what was read from the cache and written to it.
type tokens struct {
	Input      int `json:"input_tokens"`
	CacheRead  int `json:"cached_input_tokens"`
	CacheWrite int `json:"cache_write_input_tokens"`
	Output     int `json:"output_tokens"`
}

func (t tokens) plain() api.Tokens {
	fresh := max(t.Input-t.CacheRead-t.CacheWrite, 0)
	return api.Tokens{Input: fresh, Output: t.Output, CacheRead: t.CacheRead, CacheWrite: t.CacheWrite}
}

// usageRecord is the usage of one reply. Older versions of Codex write only running totals.
type usageRecord struct {
	Response string `json:"response_id"`
	Model    string
	Usage    tokens
}

func (r usageRecord) entries(state *transcript.State) []transcript.Entry {
	state.HasUses = true
	usage := transcript.Usage{Model: cmp.Or(r.Model, state.Model), Tokens: r.Usage.plain()}
	return []transcript.Entry{transcript.Used(r.Response, usage)}
}

// usageSince returns what a running total adds to the one before it. Codex repeats a total that has not changed.
func usageSince(state *transcript.State, total, last api.Tokens) []transcript.Entry {
	before := state.Total
	if total == before || total == (api.Tokens{}) {
		return nil
	}
	state.Total = total
	added := api.Tokens{
		Input:      total.Input - before.Input,
		Output:     total.Output - before.Output,
		CacheRead:  total.CacheRead - before.CacheRead,
		CacheWrite: total.CacheWrite - before.CacheWrite,
	}
	// A fork's first total includes that of its origin, and a total can start again.
	if before == (api.Tokens{}) || min(added.Input, added.Output, added.CacheRead, added.CacheWrite) < 0 {
		added = cmp.Or(last, total)
	}
	id := fmt.Sprint(state.Thread, " ", state.At.UnixMilli(), total)
	return []transcript.Entry{transcript.Used(id, transcript.Usage{Model: state.Model, Tokens: added})}
}
