package op

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
)

// Extent is the arguments by which a model says how much of a tool's reply it wants. Every tool takes them.
type Extent struct {
	Full      bool   `json:"full,omitempty" jsonschema:"For programs: no limit on size."`
	PageToken string `json:"page_token,omitempty" jsonschema:"Only as a reply gave it."`
}

var extentSchema = sync.OnceValue(SchemaFor[Extent])

// ExtentOf reads the extent from a tool's arguments.
func ExtentOf(arguments json.RawMessage) (Extent, error) {
	var extent Extent
	err := DecodeArguments(arguments, extentSchema(), &extent)
	return extent, err
}

// IsForModels reports whether a model reads the replies of the operation, and not a program of ours or of its host.
func (i Info) IsForModels() bool {
	return i.Role == Agent && i.Route == nil && !i.Unlisted && !i.TextOnly
}

// Published is the schema that a model is shown: that of the input, with the arguments of Extent.
func (e *Entry) Published() *jsonschema.Schema {
	if !e.IsForModels() {
		return e.Input()
	}
	schema := *e.Input()
	schema.Properties = maps.Clone(schema.Properties)
	maps.Copy(schema.Properties, extentSchema().Properties)
	schema.PropertyOrder = slices.Concat(schema.PropertyOrder, extentSchema().PropertyOrder)
	return &schema
}
