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

// reservedKeys are the properties that Mimir itself reports of a node. No caller can set them.
var reservedKeys = []string{
	"lockedBy", "lockedAt", "lockExpiresAt", "embedding", "has_embedding", "embedding_model", "embedding_dimensions",
}

// Properties returns a record's properties, with its title and its content, as one object.
func Properties(r store.Record) map[string]any {
	members := api.PropertyMap(r.Properties)
	if r.Title != "" {
		members["title"] = r.Title
	}
	if r.Content != "" {
		members["content"] = r.Content
	}
	return members
}

// withProperties returns a record with some of its properties changed. A nil value removes a property.
// A title and a content that are strings go into columns of their own.
func withProperties(r store.Record, changes map[string]any) (_ store.Record, err error) {
	members := Properties(r)
	maps.Copy(members, cleanValue(changes).(map[string]any))
	maps.DeleteFunc(members, func(name string, value any) bool {
		return value == nil || slices.Contains(reservedKeys, name)
	})
	r.Title = takeString(members, "title")
	r.Content = takeString(members, "content")

	if r.Properties, err = encodeProperties(members); err != nil {
		return r, err
	}
	if max(len(r.Title), len(r.Content)) > api.MaxNoteBytes {
		return r, op.Errorf(op.CodeTooLarge,
			"the title or the content is over the limit of 1 MiB; split it into several nodes")
	}
	return r, nil
}

// takeString removes a member and returns it, if it is a string that is not empty.
func takeString(members map[string]any, name string) string {
	text, _ := members[name].(string)
	if text != "" {
		delete(members, name)
	}
	return text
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
	members := api.PropertyMap(p)
	if members == nil {
		return "", op.Errorf(op.CodeInvalidParams, "its properties are not an object")
	}
	return encodeProperties(cleanValue(members).(map[string]any))
}

// cleanValue takes private spans and providers' tokens out of every string and name, at any depth.
func cleanValue(value any) any {
	return jsonval.RewriteData(value, func(text string) string { return secret.WithoutTokens(withoutPrivate(text)) })
}
