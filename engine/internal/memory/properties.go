package memory

import (
	"maps"
	"slices"

	"mimir/engine/api"
	"mimir/engine/internal/redact/secret"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// ownKeys are what Mimir says of a node, and no writer can set.
var ownKeys = []string{"lockedBy", "lockedAt", "lockExpiresAt", "embedding", "has_embedding", "embedding_model", "embedding_dimensions"}

// Properties returns all that a record says, as one object.
func Properties(r store.Record) map[string]any {
	members := api.Members(r.Properties)
	for name, text := range map[string]string{"title": r.Title, "content": r.Content} {
		if text != "" {
			members[name] = text
		}
	}
	return members
}

// withProperties returns a record with some of its properties changed, or removed by a nil.
// A title and a content that are text have columns of their own.
func withProperties(r store.Record, changes map[string]any) (_ store.Record, err error) {
	members := Properties(r)
	maps.Copy(members, cleanValue(changes).(map[string]any))
	maps.DeleteFunc(members, func(name string, value any) bool { return value == nil || slices.Contains(ownKeys, name) })
	for name, column := range map[string]*string{"title": &r.Title, "content": &r.Content} {
		if *column, _ = members[name].(string); *column != "" {
			delete(members, name)
		}
	}
	if r.Properties, err = encodeProperties(members); err == nil && max(len(r.Title), len(r.Content)) > api.MaxNoteBytes {
		err = op.Errorf(op.CodeTooLarge, "the title or the content is over the limit of 1 MiB; split it into several nodes")
	}
	return r, err
}

func encodeProperties(members map[string]any) (store.Properties, error) {
	if len(members) == 0 {
		return "", nil
	}
	text := jsonval.Encode(members)
	if jsonval.IsTooDeep(text) {
		return "", op.Errorf(op.CodeTooLarge, "the properties are over the limit on depth: %v", jsonval.ErrTooDeep)
	}
	if len(text) > api.MaxNoteBytes {
		return "", op.Errorf(op.CodeTooLarge, "the properties have %d bytes, and the limit is 1 MiB", len(text))
	}
	return store.Properties(text), nil
}

// cleanProperties takes the private spans out of an object that came from a file.
func cleanProperties(p store.Properties) (store.Properties, error) {
	members := api.Members(p)
	if members == nil {
		return "", op.Errorf(op.CodeInvalidParams, "its properties are not an object")
	}
	return encodeProperties(cleanValue(members).(map[string]any))
}

// cleanValue takes private spans and providers' tokens out of every string and name, at any depth.
func cleanValue(value any) any {
	return jsonval.RewriteData(value, func(text string) string { return secret.WithoutTokens(withoutPrivate(text)) })
}
