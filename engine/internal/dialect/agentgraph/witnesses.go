package agentgraph

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"

	"mimir/engine/api"
	"mimir/engine/internal/run/receipt"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

const (
	maxLocatorBytes = 4096
	maxWitnessBytes = 256 << 10
)

type captureArguments struct {
	Locator        string `json:"locator" jsonschema:"Where the text came from, such as a URL. It is never fetched."`
	Content        string `json:"content" jsonschema:"The text, up to 256 KiB."`
	MediaType      string `json:"media_type" jsonschema:"text/plain, text/markdown or application/json."`
	AuthorityClass string `json:"authority_class" jsonschema:"caller_supplied_unverified or local_primary_capture."`
	RetrievedAt    string `json:"retrieved_at,omitempty" jsonschema:"RFC 3339; now by default."`
}

func (in captureArguments) check() error {
	_, timeErr := time.Parse(time.RFC3339, in.RetrievedAt)
	switch {
	case strings.TrimSpace(in.Locator) == "" || strings.ContainsFunc(in.Locator, unicode.IsControl):
		return op.Errorf("WITNESS_INVALID_LOCATOR", "locator must say where the text came from, on one line")
	case len(in.Locator) > maxLocatorBytes:
		return op.Errorf("WITNESS_LOCATOR_TOO_LARGE", "locator is over the limit of 4 KiB")
	case in.Content == "":
		return op.Errorf("WITNESS_INVALID_CONTENT", "content is empty; pass the text itself")
	case len(in.Content) > maxWitnessBytes:
		return op.Errorf("WITNESS_CONTENT_TOO_LARGE", "content is over the limit of 256 KiB; capture it in parts")
	case !slices.Contains([]string{"text/plain", "text/markdown", "application/json"}, in.MediaType):
		return op.Errorf("WITNESS_INVALID_MEDIA_TYPE", "media_type must be text/plain, text/markdown or application/json")
	case in.AuthorityClass != "caller_supplied_unverified" && in.AuthorityClass != "local_primary_capture":
		return op.Errorf("WITNESS_INVALID_AUTHORITY_CLASS",
			"authority_class must be caller_supplied_unverified or local_primary_capture")
	case in.RetrievedAt != "" && timeErr != nil:
		return op.Errorf("WITNESS_INVALID_TIMESTAMP", "retrieved_at must be a time such as 2026-01-31T09:00:00Z")
	}
	return nil
}

// citation identifies a witness in a receipt.
type citation struct {
	WitnessID     string `json:"witness_id"`
	Digest        string `json:"digest"`
	LocatorDigest string `json:"locator_digest"`
}

func cite(id string, source receipt.Source) citation {
	return citation{
		WitnessID:     id,
		Digest:        strings.TrimPrefix(id, receipt.WitnessPrefix),
		LocatorDigest: jsonval.Digest(source.Locator),
	}
}

type witnessRecord struct {
	citation
	MediaType      string `json:"media_type"`
	AuthorityClass string `json:"authority_class"`
	RetrievedAt    string `json:"retrieved_at"`
	StorageClass   string `json:"storage_class"`
	ContentBytes   int    `json:"content_bytes"`
	Locator        string `json:"locator,omitempty"`
	Content        string `json:"content,omitempty"`
}

func (s Services) witness(ctx context.Context, id string) (witnessRecord, error) {
	source, err := s.Notary.Witness(ctx, id)
	return witnessRecord{
		citation:       cite(id, source),
		MediaType:      source.MediaType,
		AuthorityClass: source.AuthorityClass,
		RetrievedAt:    source.RetrievedAt,
		StorageClass:   s.storageClass("sqlite_source_witness"),
		ContentBytes:   len(source.Content),
		Locator:        source.Locator,
		Content:        source.Content,
	}, err
}

func (s Services) captureWitness(ctx context.Context, from op.Origin, in captureArguments) (envelope, error) {
	if err := in.check(); err != nil {
		return envelope{}, err
	}
	id, err := s.Notary.Capture(ctx, receipt.Source{
		AuthorityClass: in.AuthorityClass,
		MediaType:      in.MediaType,
		Content:        s.Filter.FilterRelayed(in.Content),
		Locator:        s.Filter.FilterRelayed(in.Locator),
		RetrievedAt:    cmp.Or(in.RetrievedAt, time.Now().UTC().Format(time.RFC3339)),
	}, callOf(from, "", in))
	if errors.Is(err, store.ErrCallConflict) {
		err = api.CallConflict()
	}
	if err != nil {
		return envelope{}, op.AsError(err, "WITNESS_STORE_ERROR")
	}

	record, err := s.witness(ctx, id)
	wasFiltered := record.Content != in.Content || record.Locator != in.Locator
	record.Locator = "" // the caller already has the text
	record.Content = ""
	captured := reply(record)
	if wasFiltered {
		captured.Warning = "A private span or a redacted text was taken out, so read the witness again before you quote it."
	}
	return captured, err
}

type witnessReference struct {
	WitnessID string `json:"witness_id"`
}

func (s Services) getWitness(ctx context.Context, in witnessReference) (envelope, error) {
	record, err := s.witness(ctx, in.WitnessID)
	return reply(record), err
}
