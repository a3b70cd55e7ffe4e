package graph

// TypePassthrough is the type of a node that does nothing.
const TypePassthrough NodeType = "passthrough"

func init() {
	declare(Declaration{
		Type:    TypePassthrough,
		Summary: "Does nothing; a point to fan out from.",
	})
}
