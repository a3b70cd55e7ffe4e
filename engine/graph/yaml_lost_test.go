package graph_test

import (
	"strings"
	"testing"

	"mimir/engine/graph"
)

// yamlNode returns a spec of one node with these fields.
func yamlNode(fields string) string {
	return "name: g\nentry: a\nedges: [{from: a, to: END}]\nnodes:\n  - id: a\n    " +
		strings.ReplaceAll(fields, "\n", "\n    ") + "\n"
}

func yamlPrompt(prompt string) string { return yamlNode("type: llm\nprompt:" + prompt) }

func yamlValue(value string) string {
	return yamlNode("type: state_transform\nconfig:\n  operations:\n    - op: set\n      path: k\n      value:" +
		strings.ReplaceAll(value, "\n", "\n      "))
}

func TestTextThatYAMLWouldDropIsRefused(t *testing.T) {
	for text, dropped := range map[string]string{
		yamlValue(" Ticket #12"):                                "#12",
		yamlValue(" Café #general"):                             "#general",
		yamlValue(" #fff"):                                      "#fff",
		yamlValue("\n  - Order #4411"):                          "#4411",
		yamlValue("\n  - Order\n    #4411"):                     "#4411",
		yamlValue("\n  name: Ticket #a"):                        "#a",
		yamlValue(" {input}"):                                   "input",
		yamlValue(" {greeting: Hello, world}"):                  "world",
		yamlPrompt(" Post this\n  #general and be brief"):       "#general",
		yamlPrompt(" Post this\n  and that\n\n  # A heading"):   "# A heading",
		yamlPrompt(" Post this\n  in #general"):                 "#general",
		yamlPrompt("\n  #general is the place\n  to post this"): "#general",
		yamlPrompt(" !important be brief"):                      "!important",
		yamlPrompt(" !!important be brief"):                     "!!important",
		yamlPrompt(" ! be brief"):                               "!",
		yamlPrompt(" &more of that"):                            "&more",
	} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			saved := strings.ReplaceAll(text, "\n", lineEnd)
			wantError(t, saved, `YAML takes "`+dropped)
			wantError(t, saved, "in quotes")
		}
	}
}

func TestOrdinaryCommentsInYAMLAreComments(t *testing.T) {
	for _, text := range []string{
		yamlValue(" Ticket # the kind"),
		yamlValue(" 12 # a dozen"),
		yamlValue(` "Ticket #12" #quoted`),
		yamlValue(" !!str 12"),
		yamlValue("\n  - &first one two\n  #- three\n  - *first"),
		yamlPrompt(" Be brief\n#model: other\n# more"),
		yamlPrompt(" | # a block\n  Post to\n  #general"),
		yamlPrompt(" Learn C# now!"),
		yamlNode("type: llm #glued\n  # and continued\nprompt: Be brief\nconfig:\n  #temperature: 1"),
	} {
		if _, err := graph.Compile([]byte(text)); err != nil {
			t.Errorf("%s: got %v, want no error", text, err)
		}
	}
}
