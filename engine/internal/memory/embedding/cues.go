package embedding

import "strings"

// cues are the words that a model was trained to find before a question, and before what may answer it.
// Servers do not add them. Stored vectors were made with the second, so an entry's must not change.
type cues struct{ family, question, passage string }

var knownCues = []cues{
	{"nomic-embed-text", "search_query: ", "search_document: "},
	{"embeddinggemma", "task: search result | query: ", "title: none | text: "},
	{"e5-", "query: ", "passage: "},
}

func (e *Embedder) cues() cues {
	for _, known := range knownCues {
		if strings.Contains(strings.ToLower(e.Model), known.family) {
			return known
		}
	}
	return cues{}
}
