package model

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	ollama "github.com/ollama/ollama/api"

	"mimir/engine/api"
	"mimir/engine/op"
)

var cannotEmbed = regexp.MustCompile(`(?i)not support embedding`)

// Embed returns a vector for each text. It takes no slot of the pool, so that no run can hold up a search.
func (e *Endpoint) Embed(ctx context.Context, model string, texts []string) ([][]float32, error) {
	p, err := e.provider(ctx)
	if err != nil {
		return nil, e.explainEmbedding(err, model)
	}
	vectors, err := p.embed(ctx, model, texts)
	if err != nil {
		return nil, e.explainEmbedding(err, model)
	}
	return vectors, checkVectors(vectors, len(texts))
}

func (e *Endpoint) explainEmbedding(err error, model string) error {
	explained := e.explain(err, model)
	if op.HasCode(explained, api.CodeNoModel) || cannotEmbed.MatchString(err.Error()) {
		return op.Errorf(api.CodeNoModel,
			"%s has no embedding model %q; get it there, or name another with --embed-model", e.displayURL, model)
	}
	return explained
}

// checkVectors requires a vector for each text, all of one length and none of them all zeros.
func checkVectors(vectors [][]float32, wanted int) error {
	isInvalid := func(vector []float32) bool {
		return len(vector) != len(vectors[0]) || !slices.ContainsFunc(vector, func(x float32) bool { return x != 0 })
	}
	if len(vectors) != wanted || slices.ContainsFunc(vectors, isInvalid) {
		return op.Errorf(api.CodeProvider,
			"the model server did not return a valid vector for each of the %d texts; check --embed-model", wanted)
	}
	return nil
}

func (p *ollamaProvider) embed(ctx context.Context, model string, texts []string) ([][]float32, error) {
	reply, err := p.client.Embed(ctx, &ollama.EmbedRequest{Model: model, Input: texts, Truncate: new(true)})
	if err != nil {
		return nil, err
	}
	return reply.Embeddings, nil
}

func (p *openAIProvider) embed(ctx context.Context, model string, texts []string) ([][]float32, error) {
	request := struct {
		Model string   `json:"model"`
		Input []string `json:"input"`
	}{Model: model, Input: texts}
	var reply struct {
		Data []struct {
			Index     int
			Embedding []float32
		}
	}
	if err := p.transport.fetch(ctx, route(p.root, "embeddings"), request, &reply); err != nil {
		return nil, err
	}
	vectors := make([][]float32, len(reply.Data))
	for _, item := range reply.Data {
		if item.Index < 0 || item.Index >= len(vectors) {
			return nil, fmt.Errorf("its reply has a vector for text %d of %d", item.Index, len(vectors))
		}
		vectors[item.Index] = item.Embedding
	}
	return vectors, nil
}
