package modeltest

import (
	"fmt"
	"slices"
	"strings"
)

// responsesDialect writes the events of the Responses API: each item is added, filled by deltas, and done.
var responsesDialect = dialect{
	contentType: eventStream,
	begin: func(t *turn) {
		t.event("response.created", object{"response": t.response("in_progress")})
		if t.thinkingTokens > 0 {
			t.writeReasoningItem()
		}
		if len(t.Text) > 0 {
			t.addItem(t.messageItem("in_progress", []object{}))
		}
	},
	text: func(t *turn, chunk string) {
		t.itemEvent("response.output_text.delta", t.itemID("msg"), "delta", chunk)
	},
	call: func(t *turn, index int, call ToolCall) {
		if index == 0 {
			t.finishMessage()
		}
		id := "fc_" + t.callID(index)
		item := object{"type": "function_call", "id": id, "call_id": "call_" + t.callID(index), "name": call.Name}
		item["arguments"] = ""
		item["status"] = "in_progress"
		t.addItem(item)
		for _, piece := range halves(call.Arguments) {
			t.itemEvent("response.function_call_arguments.delta", id, "delta", piece)
		}
		t.itemEvent("response.function_call_arguments.done", id, "arguments", call.Arguments)
		item["arguments"] = call.Arguments
		item["status"] = "completed"
		t.finishItem(item)
	},
	end: func(t *turn) {
		if len(t.Calls) == 0 {
			t.finishMessage()
		}
		response := t.response("completed")
		if t.CutShort {
			response = t.response("incomplete")
			response["incomplete_details"] = object{"reason": "max_output_tokens"}
		}
		response["usage"] = object{
			"input_tokens":          t.promptTokens,
			"output_tokens":         t.replyTokens(),
			"output_tokens_details": object{"reasoning_tokens": t.thinkingTokens},
			"total_tokens":          t.promptTokens + t.replyTokens(),
		}
		t.event(fmt.Sprint("response.", response["status"]), object{"response": response})
	},
}

// writeReasoningItem gives the encrypted content only to a request that asked for it, and only in the finished item.
func (t *turn) writeReasoningItem() {
	item := object{"type": "reasoning", "id": t.itemID("rs"), "summary": []object{}}
	t.addItem(item)
	if slices.Contains(t.request.responses.Include, "reasoning.encrypted_content") {
		item["encrypted_content"] = signature(t.position)
	}
	t.finishItem(item)
}

func (t *turn) finishMessage() {
	if len(t.Text) == 0 {
		return
	}
	text := strings.Join(t.Text, "")
	t.itemEvent("response.output_text.done", t.itemID("msg"), "text", text)
	t.finishItem(t.messageItem("completed", []object{{"type": "output_text", "text": text, "annotations": []object{}}}))
}

func (t *turn) messageItem(status string, parts []object) object {
	return object{"type": "message", "id": t.itemID("msg"), "role": assistant, "status": status, "content": parts}
}

func (t *turn) itemID(prefix string) string { return fmt.Sprintf("%s_%d", prefix, t.position) }

func (t *turn) response(status string) object {
	return object{
		"id":                 t.itemID("resp"),
		"object":             "response",
		"status":             status,
		"error":              nil,
		"incomplete_details": nil,
		"output":             append([]object{}, t.output...),
	}
}

func (t *turn) addItem(item object) {
	t.event("response.output_item.added", object{"output_index": len(t.output), "item": item})
}

func (t *turn) finishItem(item object) {
	t.event("response.output_item.done", object{"output_index": len(t.output), "item": item})
	t.output = append(t.output, item)
}

func (t *turn) itemEvent(kind, id, field, text string) {
	t.event(kind, object{"item_id": id, "output_index": len(t.output), field: text})
}

func (t *turn) event(kind string, fields object) {
	fields["type"] = kind
	flush(t.w, fmt.Sprintf("event: %s\ndata: %s\n\n", kind, encode(fields)))
}
