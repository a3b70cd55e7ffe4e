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
	tokenLife  = 5 * time.Minute
	mostTokens = 10_000
)

// confirmation is the arguments of the second step of a delete.
type confirmation struct {
	Confirm bool   `json:"confirm,omitempty"`
	Token   string `json:"confirmationId,omitempty" jsonschema:"From the preview. Give it with confirm and the same arguments."`
}

func (c confirmation) given() bool { return c.Confirm && c.Token != "" }

type token struct {
	subject [sha256.Size]byte
	expires time.Time
}

// tokens each stand for one action on one target, once.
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

func (p *preview[T]) seal(string) {}

func previewOf[T any](t *tokens, shown T, subject ...any) (*preview[T], error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open == nil {
		t.open = map[string]token{}
	}
	if maps.DeleteFunc(t.open, func(_ string, old token) bool { return time.Now().After(old.expires) }); len(t.open) >= mostTokens {
		return nil, op.Errorf(op.CodeTooLarge, "%d previews are waiting to be confirmed; confirm some, or try again in five minutes", mostTokens)
	}
	random := rand.Text()
	t.open[random] = token{sha256.Sum256(jsonval.Encode(subject)), time.Now().Add(tokenLife)}
	message := said("Nothing is deleted yet. To go on, repeat the call with confirm: true and this confirmationId.")
	return &preview[T]{message, true, random, shown, "5 minutes"}, nil
}

// spend uses a token up, unless it is for something else.
func (t *tokens) spend(c confirmation, subject ...any) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch held, known := t.open[c.Token]; {
	case !known || time.Now().After(held.expires):
		return invalid("that confirmationId is unknown, used or over five minutes old; call again without it for a new one")
	case held.subject != sha256.Sum256(jsonval.Encode(subject)):
		return invalid("that confirmationId is for another action or target; repeat the arguments of its preview, in the same order")
	}
	delete(t.open, c.Token)
	return nil
}
