package model

import (
	"context"
	"encoding/json"
	"net/http"
)

// anthropicVersion is the header that marks a request to Anthropic's own API, which takes the key as x-api-key.
const anthropicVersion = "Anthropic-Version"

// listAsAnthropic asks for the models through Anthropic's own API. Its compatible endpoint has no list.
func (p *openAIProvider) listAsAnthropic(ctx context.Context) (listed modelList, err error) {
	address := route(p.root, "models")
	query := address.Query()
	query.Set("limit", "1000") // a page is otherwise twenty models
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set(anthropicVersion, "2023-06-01")
	response, err := (&http.Client{Transport: p.transport}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&listed)
	return listed, err
}
