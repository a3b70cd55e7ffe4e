package receipt

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"mimir/store"
)

const (
	ownKeyFile  = "integrity.key"
	minKeyBytes = 32
	maxKeyBytes = 64 << 10
	keyIDBytes  = 4
)

var errMismatch = errors.New("the signature does not match")

// unknownKey is the error for a signature whose key is not loaded. Its value is the key's id.
type unknownKey string

func (id unknownKey) Error() string {
	const advice = "name that key's file with --integrity-key"
	return fmt.Sprintf("it was signed with the key %s, which Mimir does not have; %s", string(id), advice)
}

// Keys signs with its first key and accepts any, so that what a folder's own
// key signed still verifies once another is named.
type Keys struct {
	ring []key
	own  []byte // the secret of the data folder's own key, if it has one
}

type key struct{ id, secret []byte }

// OpenKeys reads the key in the named file, if there is a name, and the data folder's own key. If there is neither,
// it creates a key in the data folder.
func OpenKeys(dataDir, named string) (*Keys, error) {
	keys, err := ReadKeys(dataDir, named)
	if err != nil || len(keys.ring) > 0 {
		return keys, err
	}
	secret := []byte(rand.Text() + rand.Text())
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make an integrity key: %w", err)
	}
	if err := writeOwnKey(dataDir, secret); err != nil {
		return nil, fmt.Errorf("cannot make an integrity key: %w", err)
	}
	return ReadKeys(dataDir, "")
}

// SaveOwnKey writes the data folder's own key, if it had one when it was opened, into another folder.
func (k *Keys) SaveOwnKey(folder string) error {
	if k.own == nil {
		return nil
	}
	return writeOwnKey(folder, k.own)
}

func writeOwnKey(folder string, secret []byte) error {
	return renameio.WriteFile(filepath.Join(folder, ownKeyFile), secret, 0o600, renameio.WithTempDir(folder))
}

// CheckOwnKey returns an error if the data folder's own key now exists in memory only.
func (k *Keys) CheckOwnKey(dataDir string) error {
	path := filepath.Join(dataDir, ownKeyFile)
	if stored, _ := os.ReadFile(path); k.own != nil && !bytes.Equal(stored, k.own) {
		return fmt.Errorf("%s is gone or changed; before Mimir stops, run `mimir-tui backup`, "+
			"and copy the key back from there", path)
	}
	return nil
}

// ReadKeys is OpenKeys for a caller that only verifies. It may find no key.
func ReadKeys(dataDir, named string) (*Keys, error) {
	keys := &Keys{}
	if named != "" {
		if err := keys.add(named); err != nil {
			return nil, err
		}
	}
	if err := keys.add(filepath.Join(dataDir, ownKeyFile)); err == nil {
		keys.own = keys.ring[len(keys.ring)-1].secret
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return keys, nil
}

// add takes a file's bytes as they are, with no trimming or decoding.
func (k *Keys) add(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the integrity key: %w", err)
	}
	defer file.Close()
	secret, err := io.ReadAll(io.LimitReader(file, maxKeyBytes+1))
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the integrity key: %w", err)
	case len(secret) < minKeyBytes:
		return fmt.Errorf("the integrity key %s has %d bytes and needs %d; `head -c %[3]d /dev/urandom` makes one",
			path, len(secret), minKeyBytes)
	case len(secret) > maxKeyBytes:
		return fmt.Errorf("the integrity key %s is over the limit of 64 KiB; is it the right file?", path)
	}
	k.ring = append(k.ring, key{id: mac(secret, []byte("key id"))[:keyIDBytes], secret: secret})
	return nil
}

func mac(secret, message []byte) []byte {
	h := hmac.New(sha256.New, secret)
	h.Write(message)
	return h.Sum(nil)
}

// sign returns the key's id followed by the HMAC.
func (k *Keys) sign(message []byte) store.Tag { return k.signer()(message) }

// signer is sign for one message after another, which then share the work on the key.
func (k *Keys) signer() func(message []byte) store.Tag {
	h := hmac.New(sha256.New, k.ring[0].secret)
	return func(message []byte) store.Tag {
		h.Write(message)
		defer h.Reset()
		return h.Sum(slices.Clip(k.ring[0].id))
	}
}

// check returns nil if a loaded key made the tag for this message. A tag whose id or HMAC belongs to a loaded key,
// but not both, was altered. A tag with neither was made by an unknown key.
func (k *Keys) check(tag store.Tag, message []byte) error {
	if len(tag) != keyIDBytes+sha256.Size {
		return errMismatch
	}
	isKnownKey := false
	for _, key := range k.ring {
		idMatches := bytes.Equal(key.id, tag[:keyIDBytes])
		macMatches := hmac.Equal(tag[keyIDBytes:], mac(key.secret, message))
		if idMatches && macMatches {
			return nil
		}
		isKnownKey = isKnownKey || idMatches || macMatches
	}
	if isKnownKey {
		return errMismatch
	}
	return unknownKey(keyID(tag))
}

// checkWithTexts is check for a message that stands for texts, of which some may have been redacted.
func (k *Keys) checkWithTexts(tag store.Tag, message []byte, texts ...store.Text) error {
	err := k.check(tag, message)
	for _, text := range texts {
		if text.Was != "" || text.Tag != nil {
			err = errors.Join(err, k.check(text.Tag, redactionMessage(text)))
		}
	}
	if unknown, ok := errors.AsType[unknownKey](err); ok && !errors.Is(err, errMismatch) {
		return unknown
	}
	return err
}

func keyID(tag store.Tag) string { return hex.EncodeToString(tag[:min(len(tag), keyIDBytes)]) }

const digestPrefix = "hmac-sha256:"

// Show returns a tag in the form of a Digest.
func Show(tag store.Tag) string { return digestPrefix + tag[min(len(tag), keyIDBytes):].String() }

// Digest returns the keyed digest of canonical JSON, in the form that tools show.
func (k *Keys) Digest(canonical []byte) string { return k.ring[0].digest(canonical) }

func (k key) digest(canonical []byte) string {
	return digestPrefix + hex.EncodeToString(mac(k.secret, canonical))
}

// Subkey is a key for one purpose, derived from an integrity key, whose id it has.
type Subkey struct {
	ID, Secret []byte
	// IsOwn says that it comes from the key in the data folder, and not from one that is kept elsewhere.
	IsOwn bool
}

// Subkeys derives a subkey for a purpose from each loaded key. The signing key's comes first.
func (k *Keys) Subkeys(purpose string) []Subkey {
	var subkeys []Subkey
	for _, key := range k.ring {
		secret := mac(key.secret, []byte("subkey for "+purpose))
		subkeys = append(subkeys, Subkey{ID: key.id, Secret: secret, IsOwn: bytes.Equal(key.secret, k.own)})
	}
	return subkeys
}

// IsKeyID tells the ID of a Subkey from its Secret.
func IsKeyID(value []byte) bool { return len(value) == keyIDBytes }
