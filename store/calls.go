package store

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"time"
)

// ErrCallConflict says that a call's id was first used for another request.
var ErrCallConflict = errors.New("the id was used for another request")

// Call identifies a changing request so that a repeat has no second effect.
// Make one with NewCall. The zero value is never remembered.
type Call struct {
	key     string
	request []byte
}

// CallScope keeps the ids of one kind of call from colliding with those of another. Its values are a stored format.
type CallScope string

// The scopes.
const (
	ScopeIdempotencyKey CallScope = "key" // the caller chose the id
	ScopeGraphTool      CallScope = "agent"
	ScopeOperator       CallScope = "operator"
	ScopeQuestion       CallScope = "ask"
	ScopeWorkflow       CallScope = "workflow"
	ScopeMemory         CallScope = "memory"
	ScopeScript         CallScope = "script"
	ScopeOutput         CallScope = "output" // the id stands for a file as a graph or a script wrote it
)

// NewCall returns the call that has an id within a scope. With an empty id, it is never remembered. If request is
// not nil, a repeat that brings another request is refused.
func NewCall(scope CallScope, id string, request []byte) Call {
	if id == "" {
		return Call{}
	}
	return Call{key: string(scope) + ":" + id, request: request}
}

// IsRemembered reports whether the call has an id.
func (c Call) IsRemembered() bool { return c.key != "" }

type callRow struct {
	salt, digest []byte
	subject      string
}

const selectCall = `SELECT salt, digest, subject FROM calls WHERE id = ?`

func callColumns(r *callRow) []any { return []any{&r.salt, &r.digest, &r.subject} }

// Repeat returns the subject (the id of a run, an approval and so on) that the call acted on when it first
// arrived. It returns ErrNotFound if the call has not arrived before.
func (v View) Repeat(ctx context.Context, call Call) (string, error) {
	if !call.IsRemembered() {
		return "", ErrNotFound
	}
	row, err := exactlyOne(queryIndexed(ctx, v, callColumns, selectCall, call.key))
	if err != nil {
		return "", err
	}
	return row.match(call)
}

// Claim records that the call acts on subject. If the call has arrived before, Claim changes nothing and returns
// the subject that was recorded then.
func (t *Tx) Claim(call Call, subject string) (first string, repeat bool, err error) {
	if !call.IsRemembered() {
		return subject, false, nil
	}
	var row callRow
	err = t.scan(selectCall, []any{call.key}, callColumns(&row)...)
	if err == nil {
		first, err = row.match(call)
		return first, true, err
	}
	if !errors.Is(err, ErrNotFound) {
		return "", false, err
	}

	salt := []byte(rand.Text())
	_, err = t.exec(`INSERT INTO calls (id, salt, digest, subject, created_at) VALUES (?, ?, ?, ?, ?)`,
		call.key, salt, saltedDigest(salt, call.request), subject, millis(time.Now()))
	return subject, false, err
}

// match returns the stored subject, unless the call brings another request. Redaction may have erased the digest.
func (r callRow) match(call Call) (string, error) {
	if len(r.digest) > 0 && !hmac.Equal(r.digest, saltedDigest(r.salt, call.request)) {
		return "", ErrCallConflict
	}
	return r.subject, nil
}
