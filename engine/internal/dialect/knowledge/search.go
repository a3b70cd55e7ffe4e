package knowledge

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/internal/memory/search"
	"mimir/engine/op"
	"mimir/store"
)

const (
	defaultHits = 10
	maxHits     = 200
	maxDepth    = 3
	// expandedHits is how many of the best hits have their edges followed.
	expandedHits = 5
	previewBytes = 200
	chunkType    = "file_chunk"
)

type searchArguments struct {
	Query         string   `json:"query" jsonschema:"A question or some words. Double quotes make a phrase."`
	Types         []string `json:"types,omitempty" jsonschema:"Only nodes of these types, such as memory, todo or file."`
	Limit         int      `json:"limit,omitempty" jsonschema:"10 by default, and at most 200."`
	Offset        int      `json:"offset,omitempty"`
	MinSimilarity *float64 `json:"min_similarity,omitempty" jsonschema:"The minimum (1+cosine)/2 for a hit by meaning; 0.6 by default."`
	Depth         int      `json:"depth,omitempty" jsonschema:"2 or 3 adds the nodes that are linked to the best hits."`
	K             *float64 `json:"rrf_k,omitempty"`
	VectorWeight  *float64 `json:"rrf_vector_weight,omitempty"`
	WordWeight    *float64 `json:"rrf_bm25_weight,omitempty"`
	MinScore      *float64 `json:"rrf_min_score,omitempty"`
}

// question returns the question that searches nodes of the given types, or of all types if none is given.
func question(text string, types []string, minSimilarity *float64) (search.Question, error) {
	q := search.Question{
		Text:      text,
		Shelves:   []store.Shelf{store.NotesShelf},
		Embedding: search.QuestionVector{MinCosine: search.DefaultMinCosine},
	}
	for _, class := range types {
		q.Classes = append(q.Classes, strings.Replace(strings.TrimSpace(class), chunkType, api.ClassFile, 1))
	}
	if len(types) == 0 || slices.Contains(q.Classes, api.ClassFile) {
		q.Shelves = append(q.Shelves, store.FilesShelf)
	}
	if minSimilarity != nil {
		if *minSimilarity < 0 || *minSimilarity > 1 {
			return q, invalid("the minimum similarity must be from 0 to 1")
		}
		q.Embedding.MinCosine = 2*(*minSimilarity) - 1 // from the scale of 0 to 1 to a cosine
	}
	if len(types) > 100 {
		return q, invalid("name at most 100 types, or none for all")
	}
	return q, nil
}

func (p page) checkOffset() error {
	if p.Offset > search.MaxOffset {
		return invalid("a search goes no further than offset %d; ask a narrower question, or use query", search.MaxOffset)
	}
	return nil
}

// fusion returns how to combine the ranking by words with the ranking by meaning.
// If any rrf_ argument is given, ranks are fused as M.I.M.I.R does it, with its defaults for the other arguments.
func (in searchArguments) fusion() (search.Fusion, error) {
	if cmp.Or(in.K, in.VectorWeight, in.WordWeight, in.MinScore) == nil {
		return search.Fusion{}, nil
	}
	fusion := search.Fusion{
		ByRank:   true,
		K:        dialect.ValueOr(in.K, 60),
		Words:    dialect.ValueOr(in.WordWeight, 1),
		Vectors:  dialect.ValueOr(in.VectorWeight, 1),
		MinScore: dialect.ValueOr(in.MinScore, 0),
	}
	if min(fusion.K, fusion.Words, fusion.Vectors) < 0 || max(fusion.Words, fusion.Vectors) > 1e6 {
		return fusion, invalid("rrf_k cannot be negative, and the weights must be from 0 to 1,000,000")
	}
	return fusion, nil
}

// searchQuestion validates the arguments and turns them into a question for the index.
func (in searchArguments) searchQuestion() (search.Question, error) {
	q, err := question(in.Query, in.Types, in.MinSimilarity)
	if err != nil {
		return q, err
	}
	if q.Fusion, err = in.fusion(); err != nil {
		return q, err
	}
	q.Offset = max(in.Offset, 0)
	q.Limit = dialect.PageSize(in.Limit, defaultHits, maxHits)
	return q, page{Offset: in.Offset}.checkOffset()
}

type hit struct {
	ID          string         `json:"id"`
	Type        string         `json:"type"`
	Title       string         `json:"title"`
	Description any            `json:"description"`
	Preview     string         `json:"content_preview"`
	Properties  map[string]any `json:"properties"`
	Observation int64          `json:"observation_id"`
	Project     string         `json:"project,omitempty"`
	// Similarity is absent if only the search by words found the hit, and zero if only an edge led to it.
	Similarity *float64 `json:"similarity,omitempty"`
	Relevance  float64  `json:"relevance,omitempty"`
	Score      float64  `json:"rrfScore,omitempty"`
	VectorRank int      `json:"vectorRank,omitempty"`
	WordRank   int      `json:"bm25Rank,omitempty"`
	laterNodes
	*paths
	*chunk
}

type paths struct {
	Path     any `json:"path"`
	Absolute any `json:"absolute_path"`
}

type chunk struct {
	Text      string `json:"chunk_text"`
	Index     int    `json:"chunk_index"`
	Matched   int    `json:"chunks_matched"`
	FirstLine int    `json:"start_line"`
	LastLine  int    `json:"end_line"`
	File      struct {
		paths
		Name     any `json:"name"`
		Language any `json:"language"`
	} `json:"parent_file"`
}

func hitOf(found api.Hit, n node, asChunk bool) hit {
	out := hit{
		ID:          n.ID,
		Type:        n.Type,
		Title:       api.Label(found.Record),
		Description: firstOf(n.Properties["description"], ""),
		Properties:  n.Properties,
		Preview:     search.Line(cmp.Or(found.Snippet, search.Body(found.Record), found.Title), previewBytes),
		Observation: n.Observation,
		Project:     n.Project,
		Relevance:   found.Relevance,
		Score:       found.Score,
		VectorRank:  found.VectorRank,
		WordRank:    found.WordRank,
		laterNodes:  n.laterNodes,
	}
	if found.VectorRank > 0 || found.WordRank == 0 {
		out.Similarity = &found.Similarity
	}
	if path := n.Properties["path"]; path != nil {
		out.paths = &paths{Path: path, Absolute: path}
	}
	if c := found.Chunk; c != nil && out.paths != nil {
		out.chunk = &chunk{Text: c.Text, Index: c.Index, Matched: c.Matched, FirstLine: c.FirstLine, LastLine: c.LastLine}
		out.File.paths = *out.paths
		out.File.Name = n.Properties["name"]
		out.File.Language = n.Properties["language"]
		delete(out.Properties, "content")
		if asChunk {
			out.Type = chunkType
		}
	}
	return out
}

type searchReply struct {
	envelope
	Query      string `json:"query"`
	Results    []hit  `json:"results"`
	Candidates int    `json:"total_candidates"`
	Returned   int    `json:"returned"`
	Method     string `json:"search_method"`
	FellBack   bool   `json:"fallback_triggered"`
	Metrics    struct {
		TotalMS int64 `json:"totalTime"`
		Methods struct {
			Vector int `json:"vector"`
			Words  int `json:"bm25"`
			Fused  int `json:"fused"`
		} `json:"candidatesPerMethod"`
	} `json:"advanced_metrics"`
	*expansion
}

type expansion struct {
	Depth     int  `json:"depth_used"`
	MultiHop  bool `json:"multi_hop_enabled"`
	Connected int  `json:"connected_nodes_count"`
}

func (c call) search(in searchArguments) (searchReply, error) {
	began := time.Now()
	out := searchReply{envelope: succeeded, Query: memory.Clean(in.Query), Results: []hit{}, Method: "fulltext"}
	q, err := in.searchQuestion()
	if err != nil || out.Query == "" {
		return out, err
	}

	found, err := c.Memory.Ask(c.ctx, q)
	if err != nil {
		return out, err
	}

	if in.Depth > 1 {
		depth := min(in.Depth, maxDepth)
		directHits := len(found.Hits)
		if found.Hits, err = c.expand(found.Hits, depth-1, 2*q.Limit); err != nil {
			return out, err
		}
		out.expansion = &expansion{Depth: depth, MultiHop: true, Connected: len(found.Hits) - directHits}
		out.Candidates = out.Connected
	}

	nodes, truncated, err := c.nodesOfHits(found.Hits)
	asChunks := slices.Contains(in.Types, chunkType) && !slices.Contains(in.Types, api.ClassFile)
	for i, n := range nodes {
		out.Results = append(out.Results, hitOf(found.Hits[i], n, asChunks))
	}

	truncated = truncated || in.Limit > maxHits || in.Depth > maxDepth
	out.envelope = truncatedIf(truncated, "A search gives at most %d hits, a depth of %d and 4 MiB. ", maxHits, maxDepth)
	out.Message = strings.TrimSpace(out.Message + found.Caveat)
	out.Returned = len(out.Results)
	out.Candidates += found.Candidates
	out.FellBack = found.FellBack
	if found.Hybrid {
		out.Method = "rrf_hybrid"
	}

	methods := &out.Metrics.Methods
	methods.Vector = found.ByMeaning
	methods.Words = found.ByWords
	methods.Fused = found.Candidates
	out.Metrics.TotalMS = time.Since(began).Milliseconds()
	return out, err
}

// expand appends to hits up to limit nodes that are within a number of hops of the best hits.
func (c call) expand(hits []api.Hit, hops, limit int) ([]api.Hit, error) {
	direct := dialect.ListOf(hits, func(h api.Hit) int64 { return h.ID })
	walk, err := c.Walk(direct[:min(len(direct), expandedHits)], "", hops)
	if err != nil {
		return nil, err
	}
	reached := slices.DeleteFunc(walk.Nodes, func(id int64) bool { return slices.Contains(direct, id) })
	records, err := c.Nodes(reached[:min(len(reached), limit)]...)
	for _, record := range records {
		hits = append(hits, api.Hit{Record: record})
	}
	return hits, err
}

type embeddingStats struct {
	envelope
	Enabled bool           `json:"embeddings_enabled"`
	Total   int            `json:"total_nodes_with_embeddings"`
	ByType  map[string]int `json:"breakdown_by_type"`
	api.Embedding
}

func (c call) stats(op.None) (out embeddingStats, err error) {
	out = embeddingStats{envelope: succeeded, ByType: map[string]int{}}
	out.Embedding, err = c.Embedding(c.ctx)
	if err != nil || out.Model == "" {
		out.Message = "No embedding model is set, so search is by words only. The user can name one with --embed-model."
		return out, err
	}

	embedded, err := c.Embedded()
	for _, class := range embedded {
		out.ByType[class.Class] = class.Records
		out.Total += class.Records
		if class.Class == api.ClassFile {
			out.ByType[chunkType] = class.Vectors
			out.Total += class.Vectors
		}
	}
	out.Enabled = true
	return out, err
}
