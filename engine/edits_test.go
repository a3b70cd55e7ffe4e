package engine_test

import (
	"testing"

	"mimir/engine/api"
	"mimir/engine/modeltest"
	"mimir/engine/op"
)

func TestAnEditMustFitTheSchemaOfAReplyThatWasPassedOn(t *testing.T) {
	const (
		object  = `{"type":"object","required":["n"],"additionalProperties":false,"properties":{"n":{"type":"integer"}}}`
		copied  = `"op":"copy","path":"d","from":"a"`
		merged  = `"op":"merge","path":"d","value":{"z":1}`
		wrong   = `{"n":"x"}`
		right   = `{"n":2}`
		inAList = `{"type":"array","items":` + object + `}`
	)
	after := func(middle string) string {
		return spec("a>b>ask", llm("a", "x", `"schema":`+object), middle, gate("ask", `"value_key":"d"`))
	}
	joined := func(mode string) string {
		return after(node("b", "join", `"inputs":["a"],"output":"d","mode":"`+mode+`"`))
	}
	split := spec("a>ask", llm("a", "x", `"schema":`+inAList), node("ask", "map", `"node":{"type":"human_approval"}`))
	for name, c := range map[string]struct{ spec, reply, step, wrong, right string }{
		"map":    {split, `[{"n":1}]`, "ask[0]", wrong, right},
		"copy":   {after(transformNode("b", copied)), `{"n":1}`, "ask", wrong, right},
		"member": {after(transformNode("b", `"op":"copy","path":"d","from":"a.n"`)), `{"n":1}`, "ask", `2.5`, `2`},
		"merge":  {after(transformNode("b", copied, merged)), `{"n":1}`, "ask", `{"z":1}`, `{"n":2,"z":"x"}`},
		"first":  {joined("first_non_null"), `{"n":1}`, "ask", wrong, right},
		"array":  {joined("collect_array"), `{"n":1}`, "ask", "[" + wrong + "]", "[" + right + "]"},
		"object": {joined("merge_objects"), `{"n":1}`, "ask", wrong, right},
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, modeltest.Play(say(c.reply)))
			id := m.start(c.spec, "")
			decision := api.Decision{ID: m.awaitApproval(id, c.step).ID, Approve: true, Edited: &c.wrong}
			if _, err := try(m, api.Decide, decision); !op.HasCode(err, op.CodeInvalidParams) {
				t.Fatalf("%s: got %v, want a refusal", c.wrong, err)
			}
			m.decide(id, c.step, api.Decision{Approve: true, Edited: &c.right})
			m.expect(m.finish(id), "status", "completed")
		})
	}
}
