package graph

import "testing"

func TestMermaidAliasesTheIDsThatItsSyntaxWouldMisread(t *testing.T) {
	plan := &Plan{}
	plan.Edges = []Edge{{"n1", "end"}, {"end", "class"}, {"class", "a--b"}, {"a--b", "end-2"}, {"end_2", "a-b.c"}}
	for _, id := range []string{"n1", "end", "class", "a--b", "end-2", "end_2", "a-b.c", "1end"} {
		vertex := &Vertex{}
		vertex.ID = id
		plan.Vertices = append(plan.Vertices, vertex)
	}
	want := `graph TD
  n2["end"]
  n3["class"]
  n4["a--b"]
  n5["end-2"]
  n6["1end"]
  n1 --> n2
  n2 --> n3
  n3 --> n4
  n4 --> n5
  end_2 --> a-b.c
`
	if got := plan.Mermaid(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
