package mcp

import (
	"cmp"
	"context"
	"net/url"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// rootsTimeout bounds the wait for a client that offers roots and does not answer.
	rootsTimeout = 5 * time.Second
	rootsKey     = "roots"
	// inlineRequestsSince is the first protocol in which a server asks its client by way of a tool's result.
	inlineRequestsSince = "2026-07-28"
)

// clientRoots finds the folder of a client that started Mimir in none of its own, as Cursor starts servers in the
// home folder. It asks once, and again after the client has said that its roots changed. A nil one never asks:
// over HTTP, a client must not choose the folder that its runs may read.
type clientRoots struct {
	isWorkFolder func(path string) bool

	mu     sync.Mutex
	known  bool
	folder string
}

// folderFor returns the client's first root, or else the folder that it started in. If it returns a question,
// that is the call's result, and the client sends the call again with the answer.
//
//nolint:staticcheck // roots are deprecated, and still how editors name their folder
func (r *clientRoots) folderFor(
	ctx context.Context, call *sdk.CallToolRequest, started string,
) (string, *sdk.CallToolResult) {
	capabilities := call.ClientCapabilities()
	if r == nil || capabilities == nil || capabilities.RootsV2 == nil {
		return started, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	answer, answered := call.Params.InputResponses[rootsKey].(*sdk.ListRootsResult)
	switch {
	case answered:
	case r.known:
		return cmp.Or(r.folder, started), nil
	case call.ProtocolVersion() >= inlineRequestsSince:
		return "", &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{rootsKey: &sdk.ListRootsParams{}}}
	default:
		// The answer serves later calls too, so it outlasts this one.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rootsTimeout)
		defer cancel()
		answer, _ = call.Session.ListRoots(ctx, nil) // a client that does not answer has no roots
	}
	r.known = true
	r.folder = r.firstFolder(answer)
	return cmp.Or(r.folder, started), nil
}

//nolint:staticcheck // as above
func (r *clientRoots) firstFolder(answer *sdk.ListRootsResult) string {
	if answer == nil {
		return ""
	}
	for _, root := range answer.Roots {
		if root == nil {
			continue
		}
		uri, err := url.Parse(root.URI)
		if err == nil && (uri.Scheme == "file" || uri.Scheme == "") && r.isWorkFolder(uri.Path) {
			return uri.Path
		}
	}
	return ""
}

func (r *clientRoots) forget(context.Context, *sdk.RootsListChangedRequest) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known = false
}
