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
	usualHits, mostHits = 10, 200
	deepest             = 3
	// expanded is how many of the best hits have their edges followed.
	expanded     = 5
	previewBytes = 200
	chunkType    = "file_chunk"
)

type searchArguments struct {
	Query         string   `json:"query" jsonschema:"A question or some words. Double quotes make a phrase."`
	Types         []string `json:"types,omitempty" jsonschema:"Only nodes of these types, such as memory, todo or file."`
	Limit         int      `json:"limit,omitempty" jsonschema:"10 by default, and at most 200."`
	Offset        int      `json:"offset,omitempty"`
	MinSimilarity *float64 `json:"min_similarity,omitempty" jsonschema:"The least (1+cosine)/2 for a hit by meaning; 0.6 by default."`
	Depth         int      `json:"depth,omitempty" jsonschema:"2 or 3 adds the nodes that are linked to the best hits."`
	K             *float64 `json:"rrf_k,omitempty"`
	VectorWeight  *float64 `json:"rrf_vector_weight,omitempty"`
	WordWeight    *float64 `json:"rrf_bm25_weight,omitempty"`
	MinScore      *float64 `json:"rrf_min_score,omitempty"`
}

func question(text string, types []string, least *float64) (search.Question, error) {
	q := search.Question{Text: text, Shelves: []store.Shelf{store.NotesShelf}, Meaning: search.Meaning{Least: search.UsualLeast}}
	for _, class := range types {
		q.Classes = append(q.Classes, strings.Replace(strings.TrimSpace(class), chunkType, api.ClassFile, 1))
	}
	if len(types) == 0 || slices.Contains(q.Classes, api.ClassFile) {
		q.Shelves = append(q.Shelves, store.FilesShelf)
	}
	if least != nil {
		if q.Meaning.Least = 2**least - 1; *least < 0 || *least > 1 {
			return q, invalid("the least similarity must be from 0 to 1")
		}
	}
	if len(types) > 100 {
		return q, invalid("name at most 100 types, or none for all")
	}
	return q, nil
}

func (p page) checkDepth() error {
	if p.Offset > search.Deepest {
		return invalid("a search goes no further than offset %d; ask a narrower question, or use query", search.Deepest)
	}
	return nil
}

// fusion takes the peer's values for the rest, once any is given.
func (in searchArguments) fusion() (search.Fusion, error) {
	if cmp.Or(in.K, in.VectorWeight, in.WordWeight, in.MinScore) == nil {
		return search.Fusion{}, nil
	}
	f := search.Fusion{ByRank: true, K: *cmp.Or(in.K, new(60.0)), Words: *cmp.Or(in.WordWeight, new(1.0)), Vectors: *cmp.Or(in.VectorWeight, new(1.0)), Least: *cmp.Or(in.MinScore, new(0.0))}
	if min(f.K, f.Words, f.Vectors) < 0 || max(f.Words, f.Vectors) > 1e6 {
		return f, invalid("rrf_k cannot be negative, and the weights must be from 0 to 1,000,000")
	}
	return f, nil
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
	// Similarity is absent where only words found it, and zero where only an edge did.
	Similarity *float64 `json:"similarity,omitempty"`
	Relevance  float64  `json:"relevance,omitempty"`
	Score      float64  `json:"rrfScore,omitempty"`
	VectorRank int      `json:"vectorRank,omitempty"`
	WordRank   int      `json:"bm25Rank,omitempty"`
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
	h := hit{
		ID: n.ID, Type: n.Type, Title: api.Label(found.Record), Description: firstOf(n.Properties["description"], ""), Properties: n.Properties,
		Preview: search.Line(cmp.Or(found.Snippet, search.Body(found.Record), found.Title), previewBytes), Observation: n.Observation, Project: n.Project,
		Relevance: found.Relevance, Score: found.Score, VectorRank: found.VectorRank, WordRank: found.WordRank,
	}
	if found.VectorRank > 0 || found.WordRank == 0 {
		h.Similarity = &found.Similarity
	}
	if path := n.Properties["path"]; path != nil {
		h.paths = &paths{path, path}
	}
	if c := found.Chunk; c != nil && h.paths != nil {
		h.chunk = &chunk{Text: c.Text, Index: c.Index, Matched: c.Matched, FirstLine: c.FirstLine, LastLine: c.LastLine}
		h.File.paths, h.File.Name, h.File.Language = *h.paths, n.Properties["name"], n.Properties["language"]
		if delete(h.Properties, "content"); asChunk {
			h.Type = chunkType
		}
	}
	return h
}

type results struct {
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

func (c call) search(in searchArguments) (results, error) {
	out, began := results{envelope: succeeded, Query: memory.Clean(in.Query), Results: []hit{}, Method: "fulltext"}, time.Now()
	q, err := question(in.Query, in.Types, in.MinSimilarity)
	fusion, wrong := in.fusion()
	if err := cmp.Or(err, wrong, page{Offset: in.Offset}.checkDepth()); err != nil || out.Query == "" {
		return out, err
	}
	q.Fusion, q.Offset, q.Limit = fusion, max(in.Offset, 0), dialect.PageSize(in.Limit, usualHits, mostHits)
	found, err := c.Memory.Ask(c.ctx, q)
	if err != nil {
		return out, err
	}
	if direct := len(found.Hits); in.Depth > 1 {
		if found.Hits, err = c.expand(found.Hits, min(in.Depth, deepest)-1, 2*q.Limit); err != nil {
			return out, err
		}
		out.expansion = &expansion{min(in.Depth, deepest), true, len(found.Hits) - direct}
		out.Candidates = out.Connected
	}
	nodes, cut, err := c.shown(dialect.ListOf(found.Hits, func(h api.Hit) store.Record { return h.Record }))
	for i, n := range nodes {
		out.Results = append(out.Results, hitOf(found.Hits[i], n, slices.Contains(in.Types, chunkType) && !slices.Contains(in.Types, api.ClassFile)))
	}
	out.envelope = cutIf(cut || in.Limit > mostHits || in.Depth > deepest, "A search gives at most %d hits, a depth of %d and 4 MiB. ", mostHits, deepest)
	out.Message, out.Returned, out.Candidates = strings.TrimSpace(out.Message+found.Caveat), len(out.Results), out.Candidates+found.Candidates
	if out.FellBack = found.FellBack; found.Hybrid {
		out.Method = "rrf_hybrid"
	}
	methods := &out.Metrics.Methods
	out.Metrics.TotalMS, methods.Vector, methods.Words, methods.Fused = time.Since(began).Milliseconds(), found.ByMeaning, found.ByWords, found.Candidates
	return out, err
}

// expand adds to some hits the nodes that edges lead to from the best.
func (c call) expand(hits []api.Hit, hops, most int) ([]api.Hit, error) {
	direct := dialect.ListOf(hits, func(h api.Hit) int64 { return h.ID })
	walked, err := c.Walk(direct[:min(len(direct), expanded)], "", hops)
	reached := slices.DeleteFunc(walked.Nodes, func(id int64) bool { return slices.Contains(direct, id) })
	records, failed := c.Nodes(reached[:min(len(reached), most)]...)
	return append(hits, dialect.ListOf(records, func(r store.Record) api.Hit { return api.Hit{Record: r} })...), cmp.Or(err, failed)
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
	if out.Embedding, err = c.Embedding(c.ctx); err != nil || out.Model == "" {
		out.Message = "No embedding model is set, so search is by words only. The user can name one with --embed-model."
		return out, err
	}
	embedded, err := c.Embedded()
	for _, class := range embedded {
		if out.ByType[class.Class], out.Total = class.Records, out.Total+class.Records; class.Class == api.ClassFile {
			out.ByType[chunkType], out.Total = class.Vectors, out.Total+class.Vectors
		}
	}
	out.Enabled = true
	return out, err
}
