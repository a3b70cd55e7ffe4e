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
	aead      cipher.AEAD
	digestKey []byte
}

// The kinds of message.
const (
	requestKind  = "ask"
	progressKind = "progress"
	answerKind   = "answer"
)

func newSealer(secret string) sealer {
	// None of these calls can fail with these lengths.
	keys, _ := hkdf.Key(sha256.New, []byte(secret), nil, "mimir temporal v1", 64)
	block, _ := aes.NewCipher(keys[:32])
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer{aead: aead, digestKey: keys[32:]}
}

func (s sealer) seal(workflowID, kind string, message any) []byte {
	return s.aead.Seal(nil, nil, jsonval.Encode(message), []byte(kind+" "+workflowID))
}

func (s sealer) open(workflowID, kind string, sealed []byte, message any) error {
	plain, err := s.aead.Open(nil, nil, sealed, []byte(kind+" "+workflowID))
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, message)
}

// digest is the same for the same message, and reveals nothing of it without the key.
func (s sealer) digest(message any) string {
	mac := hmac.New(sha256.New, s.digestKey)
	mac.Write(jsonval.Encode(message))
	return fmt.Sprintf("%x", mac.Sum(nil)[:16])
}
