package embedding

import "strings"

// prefixes are the texts that a family of models was trained to see before a question and before a passage. Servers
// do not add them. Stored vectors were made with the passage prefix, so an entry's passage prefix must never change.
type prefixes struct{ family, question, passage string }

var knownPrefixes = []prefixes{
	{family: "nomic-embed-text", question: "search_query: ", passage: "search_document: "},
	{family: "embeddinggemma", question: "task: search result | query: ", passage: "title: none | text: "},
	{family: "e5-", question: "query: ", passage: "passage: "},
}

func (e *Embedder) prefixes() prefixes {
	for _, known := range knownPrefixes {
		if strings.Contains(strings.ToLower(e.Model), known.family) {
			return known
		}
	}
	return prefixes{}
}
