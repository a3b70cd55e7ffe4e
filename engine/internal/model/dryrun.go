package model

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
)

// DryRunEndpoint is the name under which a dry run's calls are recorded.
const DryRunEndpoint = "dry-run"

// DryRunChat is Chat with no model: it streams a labelled placeholder for the
// node, slowly enough to be watched, and counts no tokens.
func DryRunChat(ctx context.Context, node string, request Request, observe Observer) (Reply, error) {
	text := fmt.Sprintf("[dry run] No model was called. This stands in for the reply of %s to a prompt of %d bytes.",
		node, len(request.Prompt))
	if request.JSON {
		text = string(jsonval.Encode(map[string]any{"dry_run": true, "text": text}))
	}
	delayPerWord := time.Duration(15+crc32.ChecksumIEEE([]byte(node))%35) * time.Millisecond
	observe(api.StepWaiting, Reply{})
	var reply Reply
	for word := range strings.SplitAfterSeq(text, " ") {
		select {
		case <-time.After(delayPerWord):
		case <-ctx.Done():
			return Reply{}, context.Cause(ctx)
		}
		reply.Answer += word
		observe(api.StepStreaming, reply)
	}
	return reply, nil
}
