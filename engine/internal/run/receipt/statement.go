package receipt

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"mimir/engine/jsonval"
	"mimir/store"
)

// What is signed is a stored format: a change here breaks every old receipt.
// Each message starts with its kind, so that no tag can stand in for another.
// Texts enter only as salted digests.

const sealSchema = "mimir-receipt-v1"

func headMessage(r store.Run, request store.Text) []byte {
	return jsonval.Encode([]any{
		"run", r.ID, r.Graph, r.Parent, r.Client, r.DryRun, r.CreatedAt.UnixMilli(), request.Digest(),
	})
}

// appendEntryMessage is on the path of every step, and so does without fmt.
func appendEntryMessage(m []byte, previous store.Tag, e store.Entry) []byte {
	m = hex.AppendEncode(append(m, "entry "...), previous)
	m = strconv.AppendInt(append(m, ' '), int64(e.Seq), 10)
	m = strconv.AppendInt(append(m, ' '), e.At.UnixMilli(), 10)
	m = strconv.AppendQuote(append(m, ' '), e.Kind)
	m = strconv.AppendQuote(append(m, ' '), e.Step)
	m = append(append(m, ' '), e.Payload.Digest()...)
	return append(append(m, ' '), e.Facts...)
}

func redactionMessage(t store.Text) []byte {
	return fmt.Appendf(nil, "redacted %s %s", t.Was, t.BodyDigest())
}

// seal is what a receipt says: how the run ended, where its chain ends, and
// what became of each approval.
type seal struct {
	Schema    string     `json:"schema"`
	RunID     string     `json:"run_id"`
	Outcome   outcome    `json:"outcome"`
	Entries   int        `json:"entries"`
	LastTag   store.Tag  `json:"last_tag"`
	Approvals []decision `json:"approvals"`
}

type outcome struct {
	Status           store.RunStatus `json:"status"`
	ErrorCode        string          `json:"error_code"`
	EndedAt          string          `json:"ended_at"`
	NodesDone        int             `json:"nodes_done"`
	NodesTotal       int             `json:"nodes_total"`
	PromptTokens     int             `json:"prompt_tokens"`
	CompletionTokens int             `json:"completion_tokens"`
	ClockMS          int64           `json:"clock_ms"`
}

func outcomeOf(p store.Progress) outcome {
	return outcome{
		Status:           p.Status,
		ErrorCode:        p.ErrorCode,
		EndedAt:          formatTime(p.EndedAt),
		NodesDone:        p.NodesDone,
		NodesTotal:       p.NodesTotal,
		PromptTokens:     p.PromptTokens,
		CompletionTokens: p.CompletionTokens,
		ClockMS:          p.ClockMS,
	}
}

// decision is an approval as it is signed. The request holds the value
// proposed, and the answer any that went on in its place.
type decision struct {
	ID         string               `json:"id"`
	RunID      string               `json:"run_id"`
	Step       string               `json:"step"`
	Checkpoint string               `json:"checkpoint"`
	CreatedAt  string               `json:"created_at"`
	ExpiresAt  string               `json:"expires_at"`
	Request    string               `json:"request_digest"`
	Status     store.ApprovalStatus `json:"status"`
	DecidedBy  string               `json:"decided_by"`
	DecidedAt  string               `json:"decided_at"`
	Answer     string               `json:"answer_digest"`
}

func decisionOf(a store.ApprovalRow) decision {
	return decision{
		ID:         a.ID,
		RunID:      a.RunID,
		Step:       a.Step,
		Checkpoint: a.Checkpoint,
		CreatedAt:  formatTime(a.CreatedAt),
		ExpiresAt:  formatTime(a.ExpiresAt),
		Request:    a.Request.Digest(),
		Status:     a.Status,
		DecidedBy:  a.DecidedBy,
		DecidedAt:  formatTime(a.DecidedAt),
		Answer:     a.Answer.Digest(),
	}
}

func approvalMessage(a store.ApprovalRow) []byte {
	return jsonval.Encode([]any{"approval", decisionOf(a)})
}

// sealMessage does not depend on the layout of the JSON, which tools may change in a bundle.
func sealMessage(text []byte) []byte {
	value, _ := jsonval.Decode(text) // what is not JSON reads as null, which no receipt signs
	return jsonval.Encode([]any{"receipt", value})
}

// formatTime gives a time to the millisecond, which is what the store keeps.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}
