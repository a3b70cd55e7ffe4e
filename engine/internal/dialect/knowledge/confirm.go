package knowledge

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"mimir/engine/jsonval"
	"mimir/engine/op"
)

const (
	tokenLifetime = 5 * time.Minute
	maxTokens     = 10_000
)

// confirmation holds the arguments for the second step of a delete.
type confirmation struct {
	Confirm bool   `json:"confirm,omitempty"`
	Token   string `json:"confirmationId,omitempty" jsonschema:"From the preview. Give it with confirm and the same arguments."`
}

func (c confirmation) isConfirmed() bool { return c.Confirm && c.Token != "" }

type token struct {
	subject [sha256.Size]byte
	expires time.Time
}

// tokens holds the confirmation ids of the previews that have not been confirmed.
// A token allows one action on one set of targets, once, until it expires. The mutex guards open.
type tokens struct {
	mu   sync.Mutex
	open map[string]token
}

type preview[T any] struct {
	envelope
	NeedsConfirmation bool   `json:"needsConfirmation"`
	Token             string `json:"confirmationId"`
	Preview           T      `json:"preview"`
	ExpiresIn         string `json:"expiresIn"`
}

// markSuccess does nothing, since a preview does not name its operation.
func (p *preview[T]) markSuccess(string) {}

// previewOf returns the preview of a delete, with a new token that is valid only for subject: the action and
// its targets.
func previewOf[T any](t *tokens, details T, subject ...any) (*preview[T], error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		t.open = map[string]token{}
	}

	maps.DeleteFunc(t.open, func(_ string, old token) bool { return time.Now().After(old.expires) })
	if len(t.open) >= maxTokens {
		return nil, op.Errorf(op.CodeTooLarge,
			"%d previews are waiting to be confirmed; confirm some, or try again in five minutes", maxTokens)
	}

	confirmationID := rand.Text()
	t.open[confirmationID] = token{subject: sha256.Sum256(jsonval.Encode(subject)), expires: time.Now().Add(tokenLifetime)}
	message := withMessage("Nothing is deleted yet. To go on, repeat the call with confirm: true and this confirmationId.")
	return &preview[T]{
		envelope:          message,
		NeedsConfirmation: true,
		Token:             confirmationID,
		Preview:           details,
		ExpiresIn:         "5 minutes",
	}, nil
}

// redeem uses up a token. A token that was issued for another subject is refused, and stays valid.
func (t *tokens) redeem(c confirmation, subject ...any) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	held, known := t.open[c.Token]
	switch {
	case !known || time.Now().After(held.expires):
		return invalid("that confirmationId is unknown, used or over five minutes old; call again without it for a new one")
	case held.subject != sha256.Sum256(jsonval.Encode(subject)):
		return invalid(
			"that confirmationId is for another action or target; repeat the arguments of its preview, in the same order")
	}
	delete(t.open, c.Token)
	return nil
}
