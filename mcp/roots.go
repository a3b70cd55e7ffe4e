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

// clientRoots finds the working folder of a client that started Mimir somewhere else, as Cursor starts servers in the
// home folder. It asks the client for its roots once, and again after the client has said that they changed.
//
// A nil *clientRoots never asks. HTTP uses nil, since there a client must not choose the folder that its runs may read.
type clientRoots struct {
	isWorkFolder func(path string) bool

	// mu is held while the client is asked, so that concurrent calls wait for the one answer.
	mu      sync.Mutex
	isKnown bool
	folder  string // empty if no root is a working folder
}

// folderFor returns the client's first usable root, or else startFolder. If it returns a question instead,
// that is the call's result, and the client sends the call again with the answer.
//
//nolint:staticcheck // roots are deprecated, and still how editors name their folder
func (r *clientRoots) folderFor(
	ctx context.Context, call *sdk.CallToolRequest, startFolder string,
) (folder string, question *sdk.CallToolResult) {
	capabilities := call.ClientCapabilities()
	if r == nil || capabilities == nil || capabilities.RootsV2 == nil {
		return startFolder, nil
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	answer, isAnswered := call.Params.InputResponses[rootsKey].(*sdk.ListRootsResult)
	if !isAnswered {
		if r.isKnown {
			return cmp.Or(r.folder, startFolder), nil
		}
		if call.ProtocolVersion() >= inlineRequestsSince {
			return "", &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{rootsKey: &sdk.ListRootsParams{}}}
		}
		// The answer serves later calls too, so cancelling this call does not cancel the question.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rootsTimeout)
		defer cancel()
		answer, _ = call.Session.ListRoots(ctx, nil) // a client that does not answer has no roots
	}
	r.isKnown = true
	r.folder = r.firstFolder(answer)
	return cmp.Or(r.folder, startFolder), nil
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

// forget makes the next call ask for the roots again.
func (r *clientRoots) forget(context.Context, *sdk.RootsListChangedRequest) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isKnown = false
}
