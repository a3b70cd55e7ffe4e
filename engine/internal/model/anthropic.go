package model

import (
	"context"
)

// anthropicVersion is the header that marks a request to Anthropic's own API, which takes the key as x-api-key.
const anthropicVersion = "Anthropic-Version"

// listAsAnthropic asks for the models through Anthropic's own API. Its compatible endpoint has no list.
func (p *openAIProvider) listAsAnthropic(ctx context.Context) (listed modelList, err error) {
	address := route(p.root, "models")
	query := address.Query()
	query.Set("limit", "1000") // a page is otherwise twenty models
	address.RawQuery = query.Encode()
	request, err := newRequest(ctx, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set(anthropicVersion, "2023-06-01")
	err = p.transport.decode(request, &listed)
	return listed, err
}
