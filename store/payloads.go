package store

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"fmt"
)

// Text is something that a person or a model wrote. The zero value is no text.
type Text struct {
	Body string `json:"body"`
	Salt []byte `json:"salt"`
	// Was is the digest that the text had before it was redacted. Tag signs the new body together with Was.
	Was string `json:"redacted_from,omitempty"`
	Tag Tag    `json:"tag,omitempty"`
}

// NewText gives a body a fresh salt.
func NewText[Body string | []byte](body Body) Text {
	salt := make([]byte, 16)
	_, _ = rand.Read(salt) // it never fails
	return Text{Body: string(body), Salt: salt}
}

// Digest stands for the text in what is signed. Without the salt, nothing about
// the body can be guessed from it.
func (t Text) Digest() string { return cmp.Or(t.Was, t.BodyDigest()) }

// BodyDigest is the digest of the body as it is now.
func (t Text) BodyDigest() string {
	if t.Body == "" {
		return ""
	}
	return hex.EncodeToString(saltedDigest(t.Salt, t.Body))
}

func saltedDigest[Body string | []byte](salt []byte, body Body) []byte {
	const piece = 32 << 10 // so that a long string is not copied whole
	mac := hmac.New(sha256.New, salt)
	for from := 0; from < len(body); from += piece {
		mac.Write([]byte(body[from:min(len(body), from+piece)]))
	}
	return mac.Sum(nil)
}

// putPayload stores text and returns its id, which is null for no text.
func (t *Tx) putPayload(text Text) (sql.NullInt64, error) {
	if text.Body == "" {
		return sql.NullInt64{}, nil
	}
	id, err := t.insert(`INSERT INTO payloads (body, salt) VALUES (?, ?)`, text.Body, text.Salt)
	return sql.NullInt64{Int64: id, Valid: true}, err
}

func textFields(table string) string {
	return bodyOf(table) + fmt.Sprintf(", %s.salt, %[1]s.was, %[1]s.tag", table)
}

func textColumns(t *Text) []any {
	return []any{(*nullableText)(&t.Body), &t.Salt, (*nullableText)(&t.Was), (*[]byte)(&t.Tag)}
}

// nullableText reads null as no text.
type nullableText string

func (n *nullableText) Scan(column any) error {
	text, _ := column.(string)
	*n = nullableText(text)
	return nil
}
