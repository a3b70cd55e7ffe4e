package remote

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"mimir/engine/jsonval"
)

// sealer encrypts with AES-256-GCM. A message opens only as the same kind, in the same workflow.
type sealer struct {
	aead   cipher.AEAD
	naming []byte
}

// The kinds of message.
const (
	askKind      = "ask"
	progressKind = "progress"
	answerKind   = "answer"
)

func newSealer(secret string) sealer {
	keys, _ := hkdf.Key(sha256.New, []byte(secret), nil, "mimir temporal v1", 64) // none of these fails with such lengths
	block, _ := aes.NewCipher(keys[:32])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer{aead, keys[32:]}
}

func (s sealer) seal(workflow, kind string, message any) []byte {
	return s.aead.Seal(nil, nil, jsonval.Encode(message), []byte(kind+" "+workflow))
}

func (s sealer) open(workflow, kind string, sealed []byte, message any) error {
	plain, err := s.aead.Open(nil, nil, sealed, []byte(kind+" "+workflow))
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, message)
}

// name is the same for the same message, and tells nothing of it.
func (s sealer) name(message any) string {
	mac := hmac.New(sha256.New, s.naming)
	mac.Write(jsonval.Encode(message))
	return fmt.Sprintf("%x", mac.Sum(nil)[:16])
}
