package store

import (
	"context"
	"fmt"
	"strings"
	"unicode"
)

// RunOrder is what a list of runs is sorted by.
type RunOrder string

// The orders. Texts go from A to Z, and amounts from the largest. Runs that are level go from the newest.
const (
	ByAge       RunOrder = "age"
	ByGraph     RunOrder = "graph"
	ByStatus    RunOrder = "status"
	ByInput     RunOrder = "input"
	ByModel     RunOrder = "model"
	ByTokensIn  RunOrder = "in"
	ByTokensOut RunOrder = "out"
	ByCost      RunOrder = "cost"
	ByTime      RunOrder = "time"
	ByForks     RunOrder = "forks"
)

const (
	// requestStart is enough of a request to show how its input begins.
	requestStart = `(SELECT substr(iif(p.body = '', c.body, p.body), 1, 600) FROM payloads p
		LEFT JOIN payload_chunks pc ON pc.payload = p.id AND p.body = '' LEFT JOIN chunks c ON c.id = pc.chunk
		WHERE p.id = r.request ORDER BY pc.position LIMIT 1)`
	forkCount = `(SELECT count(*) FROM runs f WHERE f.parent = r.id AND f.parent != '')`
)

// sortKeys has an expression for each order. Amounts are negated, so that all sort the same way.
var sortKeys = map[RunOrder]string{
	ByAge: "-r.number", ByGraph: "r.graph COLLATE NOCASE", ByModel: "r.model COLLATE NOCASE",
	ByStatus:   "instr('paused running queued failed completed cancelled', r.status) - (r.failures > 0)",
	ByInput:    "substr(" + requestStart + ", instr(" + requestStart + `, '"input":')) COLLATE NOCASE`,
	ByTokensIn: "-r.prompt_tokens", ByTokensOut: "-r.completion_tokens", ByCost: "-r.cost", ByTime: "-r.clock_ms",
	ByForks: "-" + forkCount,
}

// IsKnown reports whether runs can be sorted this way.
func (o RunOrder) IsKnown() bool { return sortKeys[o] != "" }

// RunQuery asks for the first runs in some order, and for all others that have not ended.
type RunQuery struct {
	Limit int `json:"limit"`
	// Filter has words, each of which a run must have in its graph, id, status, model, client, rating or input.
	Filter string `json:"filter,omitempty"`
	// Sort is ByAge if it is empty.
	Sort     RunOrder `json:"sort,omitempty"`
	Reversed bool     `json:"reversed,omitempty"`
}

// hasWord takes the pattern of a word three times.
const hasWord = ` AND (
	concat_ws(' ', r.graph, r.id, r.status, r.client, r.error_code, r.rating, r.parent, r.model,
		iif(r.failures > 0, 'failed', ''), iif(r.status = 'paused' AND r.hold = '', 'needs you', ''),
		iif(r.changes = '` + string(ChangesWaiting) + `', 'to apply', '')) GLOB ?
	OR (SELECT iif(json_valid(body), body -> '$.input', '') FROM payloads WHERE id = r.request) GLOB ?
	OR EXISTS (
		SELECT 1 FROM payload_chunks pc JOIN chunks c ON c.id = pc.chunk WHERE pc.payload = r.request AND c.body GLOB ?))`

// conditions returns the SQL of the filter, with its arguments.
func (q RunQuery) conditions() (sql string, args []any) {
	const maxWords = 20
	words := strings.Fields(q.Filter)
	sql = "true"
	for _, word := range words[:min(len(words), maxWords)] {
		pattern := patternInAnyCase(word)
		sql += hasWord
		args = append(args, pattern, pattern, pattern)
	}
	return sql, args
}

// patternInAnyCase returns a GLOB pattern for the texts that have a word. LIKE would ignore the case of ASCII alone.
func patternInAnyCase(word string) string {
	var pattern strings.Builder
	for _, letter := range word {
		lower := unicode.ToLower(letter)
		upper := unicode.ToUpper(letter)
		if lower != upper || strings.ContainsRune("*?[", letter) {
			fmt.Fprintf(&pattern, "[%c%c]", lower, upper)
		} else {
			pattern.WriteRune(letter)
		}
	}
	return "*" + pattern.String() + "*"
}

// Runs returns the runs that a query asks for, with their Forks, and the start of each one's request as its Input.
func (s *Store) Runs(ctx context.Context, q RunQuery) ([]Run, error) {
	where, args := q.conditions()
	order := "r.number DESC"
	switch {
	case q.Sort.IsKnown() && q.Reversed:
		order = sortKeys[q.Sort] + " DESC, " + order
	case q.Sort.IsKnown() && q.Sort != ByAge:
		order = sortKeys[q.Sort] + ", " + order
	}
	columns := func(r *Run) []any { return append(runColumns(r), &r.Forks, &r.Input) }
	return queryAll(ctx, s, columns, `SELECT `+runFields+`, `+forkCount+`, coalesce(`+requestStart+`, '')`+fromRuns+`
		WHERE r.number IN (
			SELECT number FROM runs r WHERE ended_at IS NULL AND `+where+`
			UNION SELECT number FROM (SELECT number FROM runs r WHERE `+where+` ORDER BY `+order+` LIMIT ?))
		ORDER BY `+order, append(append(args, args...), q.Limit)...)
}

// CountRuns returns how many runs pass a filter.
func (s *Store) CountRuns(ctx context.Context, filter string) (int, error) {
	where, args := RunQuery{Filter: filter}.conditions()
	return queryOne(ctx, s, oneColumn[int], `SELECT count(*) FROM runs r WHERE `+where, args...)
}
