package model

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"mimir/engine/api"
)

// openAIProvider speaks OpenAI's chat completions, and its Responses API to a model that asks for that.
type openAIProvider struct {
	transport *transport
	// root is the address that the routes are under, with its query.
	root *url.URL
	// deployment is the model that a classic Azure address names.
	deployment string
	// listsPrices is true of a server whose list has prices, and whose replies therefore have their cost.
	listsPrices atomic.Bool
}

var (
	// versioned matches a path that already ends in a version of the API, as some hosts' do.
	versioned       = regexp.MustCompile(`/v\d+[a-z]*(/openai)?$`)
	datedVersion    = regexp.MustCompile(`^\d{4}-`)
	azureDeployment = regexp.MustCompile(`/openai/deployments/([^/]+)$`)
)

func newOpenAI(base *url.URL, t *transport) *openAIProvider {
	p := &openAIProvider{transport: t, root: base}
	if match := azureDeployment.FindStringSubmatch(base.Path); match != nil {
		p.deployment = match[1]
		return p
	}
	if base.Path == "" && strings.HasSuffix(base.Hostname(), ".azure.com") {
		p.root = route(p.root, "openai")
	}
	if !versioned.MatchString(base.Path) {
		p.root = route(p.root, "v1")
	}
	query := base.Query()
	if datedVersion.MatchString(query.Get("api-version")) && strings.HasSuffix(p.root.Path, "/openai/v1") {
		query.Del("api-version") // Azure takes a date only at its classic addresses
		p.root = new(*p.root)
		p.root.RawQuery = query.Encode()
	}
	return p
}

// route returns the address of a path under a base, with the base's query.
func route(base *url.URL, path string) *url.URL {
	address := *base
	address.Path += "/" + path
	address.RawPath = ""
	return &address
}

func (p *openAIProvider) chat(ctx context.Context, request wireRequest, emit func(chunk) error) error {
	if request.usesResponses() {
		return p.respond(ctx, request, emit)
	}
	return p.complete(ctx, request, emit)
}

// The API does not give a model's kind, so it is read from the name.
var notChat = ignoreCase(`embed|rerank|whisper|tts|dall-e|moderation|audio|image|realtime|transcribe|davinci|babbage`)

type listedModel struct {
	ID      string
	Pricing struct{ Prompt json.RawMessage }
}

// modelList is a bare array, or an object with the array as its data.
type modelList []listedModel

func (list *modelList) UnmarshalJSON(data []byte) error {
	if data[0] == '[' {
		return json.Unmarshal(data, (*[]listedModel)(list))
	}
	var wrapped struct{ Data []listedModel }
	err := json.Unmarshal(data, &wrapped)
	*list = wrapped.Data
	return err
}

func (p *openAIProvider) models(ctx context.Context) ([]api.Model, error) {
	if p.deployment != "" {
		return []api.Model{{Name: p.deployment}}, nil
	}
	var listed modelList
	err := p.transport.fetch(ctx, route(p.root, "models"), nil, &listed)
	if refusal, refused := errors.AsType[*statusError](err); refused && refusal.wantsAnthropicHeaders() {
		listed, err = p.listAsAnthropic(ctx)
	}
	if err != nil {
		return nil, err
	}
	var models []api.Model
	for _, m := range listed {
		if !notChat.MatchString(m.ID) {
			models = append(models, api.Model{Name: strings.TrimPrefix(m.ID, geminiPrefix)})
		}
	}
	p.listsPrices.Store(slices.ContainsFunc(listed, func(m listedModel) bool { return m.Pricing.Prompt != nil }))
	return models, nil
}

// geminiPrefix is before each name in Gemini's list. Its calls take a name with or without it.
const geminiPrefix = "models/"
