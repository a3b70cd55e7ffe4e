package graph

import (
	"encoding/json"
	"errors"

	"github.com/google/jsonschema-go/jsonschema"

	"mimir/engine/jsonval"
	"mimir/engine/textual"
)

// TypeLLM is the type of a node that calls a model.
const TypeLLM NodeType = "llm"

func init() {
	declare(Declaration{
		Type:    TypeLLM,
		Summary: "Calls a model.",
		Details: "`prompt`, `model`, `max_tokens` (no limit by default) and `json_mode` go on the node, beside its " +
			"`id`. A reply that is all JSON, fenced or not, is stored as a value, and prose is stored as text. " +
			"With `json_mode`, prose is an error.\n\n" +
			"With `evidence_required` and `json_mode` on the node, and an `output_key`, the reply must be " +
			"`{claims: [{text, witness_id, span: {start, end}}], sources: [{locator, source_type}]}`. Each " +
			"witness must have been captured with `graph_source_witness_capture`, and each span must be byte " +
			"offsets of whole characters in it. Nothing checks that a span supports its claim. A run that skips " +
			"such a node fails.",
		Fields: []ConfigField{
			promptField,
			inputKeyField.primed(),
			outputKeyField.primed(),
			{
				Name: "system", Type: textValue, InPrimer: true,
				Description: "A system prompt, with the same placeholders as the prompt.",
			},
			temperatureField.primed(),
			effortField,
			callTimeoutField,
			{
				Name: "schema", Type: objectValue, InPrimer: true,
				Description: "A self-contained JSON Schema. A reply that does not fit it is an error.",
			},
			{
				Name: "context_file", Type: textValue,
				Description: "A file whose whole text goes before the prompt. It must be under `--roots` or the working " +
					"folder of whoever started the run, unless that is the home folder or `/`. Mimir's own folders, " +
					"and files that may hold secrets, are refused.",
			},
			{
				Name: "allow_truncated", Type: flagValue, Default: false,
				Description: "Accepts a reply that `max_tokens` or the context cut short.",
			},
		},
		Traits:    Traits{CallsModel: true, TakesSlot: true, External: true, PassesResultOn: true},
		read:      readsNode((*Vertex).readLLM),
		misplaced: []string{"tools", "model", "max_tokens", "json_mode"},
	})
}

// LLM is the settings of a node that calls a model.
type LLM struct {
	Prompt string
	System string
	ModelOptions
	// Schema is what the reply must fit, or nil.
	Schema *jsonschema.Resolved
	// Evidence says that each claim in the reply must cite a witness.
	Evidence    bool
	Model       string // empty for the run's default
	InputKey    string
	OutputKey   string // empty when the reply goes to InputKey and under the node's id
	ContextFile string
	JSON        bool
	// AllowTruncated accepts a reply that max_tokens or the context cut short.
	AllowTruncated bool
}

func (v *Vertex) readLLM(config field, node Node) *LLM {
	for _, name := range []string{"model", "max_tokens", "json_mode"} {
		if f := config.get(name); f.given() {
			f.warn("is ignored under config; put it on the node, beside its id")
		}
	}
	if f := config.get("tools"); f.given() {
		f.warn("is ignored: an llm node runs no tools; an agent node does")
	}

	llm := &LLM{
		Model:          node.modelName(),
		Prompt:         v.prompt(config, node, "{input}"),
		InputKey:       v.readInput(config.get("input_key")),
		OutputKey:      v.output(config),
		System:         config.get("system").text(""),
		ModelOptions:   readModelOptions(config, node.MaxTokens),
		Schema:         readSchema(config.get("schema")),
		Evidence:       node.EvidenceRequired,
		ContextFile:    config.get("context_file").text(""),
		AllowTruncated: config.get("allow_truncated").flag(),
		JSON:           node.JSONMode || config.get("schema").given(),
	}
	v.readPlaceholders(config.get("system"), llm.System)

	replyType, hasType := config.get("schema").get("type").value.(string)
	if hasType && replyType != "array" {
		for i := range v.writes {
			v.writes[i].neverList = true
		}
	}
	return llm
}

// Check returns why a value does not fit the node's schema, if it has one.
func (llm *LLM) Check(value any) error {
	if llm.Schema == nil {
		return nil
	}
	var plain any // the validator takes a json.Number for a string
	if err := json.Unmarshal(jsonval.Encode(value), &plain); err != nil {
		return err
	}
	if err := llm.Schema.Validate(plain); err != nil {
		return errors.New(textual.Shorten(err.Error(), 500))
	}
	return nil
}

func readSchema(f field) *jsonschema.Resolved {
	if _, isObject := as(f, map[string]any{}); !isObject {
		return nil
	}
	resolved, err := resolveSchema(f.value)
	if err != nil {
		f.fail("is not a valid, self-contained JSON Schema: %v", err)
	}
	return resolved
}

func resolveSchema(value any) (*jsonschema.Resolved, error) {
	var schema jsonschema.Schema
	if err := json.Unmarshal(jsonval.Encode(value), &schema); err != nil {
		return nil, err
	}
	return schema.Resolve(nil) // with no loader, so that nothing is fetched
}
