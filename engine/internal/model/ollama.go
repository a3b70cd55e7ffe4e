package model

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	ollama "github.com/ollama/ollama/api"
	ollamamodel "github.com/ollama/ollama/types/model"

	"mimir/engine/api"
)

type ollamaProvider struct {
	client    *ollama.Client
	transport *transport
	chatURL   *url.URL
	windows   windows

	mu    sync.Mutex
	chats map[string]bool // by digest
}

func newOllama(base *url.URL, t *transport, chosenContext int) *ollamaProvider {
	client := ollama.NewClient(base, &http.Client{Transport: t})
	return &ollamaProvider{
		client: client, transport: t, chatURL: route(base, "api/chat"), chats: map[string]bool{},
		windows: windows{
			client: client, largest: cmp.Or(chosenContext, defaultContext), isChosen: chosenContext > 0,
			byModel: map[string]*window{},
		},
	}
}

// identify names the provider of a server, unless the server is down or busy.
func (p *ollamaProvider) identify(ctx context.Context) (string, error) {
	version, err := p.client.Version(ctx)
	if status, refused := errors.AsType[*statusError](err); refused {
		if status.code == http.StatusTooManyRequests || status.code > http.StatusNotImplemented {
			return "", err
		}
	} else if _, unsent := errors.AsType[*url.Error](err); unsent {
		return "", err
	}
	if version == "" {
		return OpenAI, nil
	}
	return Ollama, nil
}

func (p *ollamaProvider) models(ctx context.Context) ([]api.Model, error) {
	listed, err := p.client.List(ctx)
	if err != nil {
		return nil, err
	}
	// A cloud model takes no disk, and must not become the default for that.
	slices.SortFunc(listed.Models, func(a, b ollama.ListModelResponse) int {
		return cmp.Or(cmp.Compare(a.RemoteHost, b.RemoteHost), cmp.Compare(a.Size, b.Size), cmp.Compare(a.Name, b.Name))
	})
	models := []api.Model{}
	for _, m := range listed.Models {
		if p.canChat(ctx, m) {
			models = append(models, api.Model{Name: m.Name, Bytes: m.Size})
		}
	}
	return models, ctx.Err()
}

func (p *ollamaProvider) canChat(ctx context.Context, m ollama.ListModelResponse) bool {
	p.mu.Lock()
	chats, known := p.chats[m.Digest]
	p.mu.Unlock()
	if known {
		return chats
	}
	shown, err := p.client.Show(ctx, &ollama.ShowRequest{Model: m.Name})
	if err != nil {
		return false
	}
	chats = len(shown.Capabilities) == 0 || slices.Contains(shown.Capabilities, ollamamodel.CapabilityCompletion)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.chats[m.Digest] = chats
	return chats
}

// HasModel reports whether a model is in a list, under any name that its server accepts for it.
func HasModel(models []api.Model, name string) bool {
	return slices.ContainsFunc(models, func(m api.Model) bool { return isNameOf(name, m.Name) })
}

func isNameOf(name, listed string) bool {
	return strings.EqualFold(listed, name) || strings.EqualFold(listed, name+":latest") ||
		listed == strings.TrimPrefix(name, geminiPrefix)
}

// isCloudModel reports whether Ollama passes a model's calls on to its cloud. Such a model needs no pull.
func isCloudModel(name string) bool {
	return strings.HasSuffix(name, ":cloud") || (strings.Contains(name, ":") && strings.HasSuffix(name, "-cloud"))
}
