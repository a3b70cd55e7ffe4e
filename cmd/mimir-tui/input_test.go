package main

import (
	"testing"
)

func TestAMapTakesJSONLinesFromStdin(t *testing.T) {
	u := newUser(t, echo)
	spec := u.write("each.json", `{"name":"each","entry":"each","nodes":[
		{"id":"each","type":"map","config":{"node":{"type":"llm","prompt":"{item.msg}"}}}]}`)
	_, wait := u.start("{\"msg\":\"queue is full\"}\n{\"msg\":\"retrying\"}\n", "run", spec, "--input-file", "-")
	if got := wait(); !containsInOrder(got.stdout, "re: queue is full", "re: retrying") {
		t.Errorf("got %+v, want a reply to each line", got)
	}
}
