package knowledge

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"mimir/engine/api"
	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// mostBytes is about where a list of nodes is cut, however few it has.
const mostBytes = 4 << 20

// id names a node. A note's number will do, and may come as one.
type id string

func (i *id) UnmarshalJSON(text []byte) error {
	if _, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		*i = id(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(i))
}

func members(argument string, given op.Object) (map[string]any, error) {
	value, _ := jsonval.Decode(given.RawMessage) // what is absent is no object either
	if quoted, isText := value.(string); isText {
		value, _ = jsonval.Decode([]byte(quoted))
	}
	found, isObject := value.(map[string]any)
	switch {
	case isObject:
		return found, nil
	case given.Given() && string(given.RawMessage) != "null":
		return nil, invalid("%s must be an object", argument)
	}
	return map[string]any{}, nil
}

func iso(t time.Time) string { return t.UTC().Format(api.ISOTime) }

type node struct {
	ID         string         `json:"id"`
	Type       string         `json:"type"`
	Properties map[string]any `json:"properties"`
	Created    string         `json:"created"`
	Updated    string         `json:"updated"`
	// Observation is its id for the mem_* tools.
	Observation int64  `json:"observation_id"`
	Project     string `json:"project,omitempty"`
}

func nodeOf(r store.Record, lock store.Lock) node {
	properties := memory.Properties(r)
	// A writer may have a version of its own, or have written this one back.
	if own, isNumber := jsonval.Number(properties["version"]); float64(lock.Version) > own && (isNumber || properties["version"] == nil) && lock.Version > 0 {
		properties["version"] = jsonval.Int(lock.Version)
	}
	if lock.Holder != "" {
		properties["lockedBy"], properties["lockedAt"], properties["lockExpiresAt"] = lock.Holder, iso(lock.Since), iso(lock.ExpiresAt)
	}
	return node{api.NodeID(r), r.Class, properties, iso(r.CreatedAt), iso(r.UpdatedAt), r.ID, r.Project}
}

func weight(r store.Record) int { return len(r.Title) + len(r.Properties) + len(r.Content) }

// shown returns records as nodes, as many as fit.
func (c call) shown(records []store.Record) (nodes []node, cut bool, _ error) {
	locks, err := c.Locks(idsOf(records)...)
	nodes = make([]node, 0, len(records))
	for size := 0; len(nodes) < len(records) && size < mostBytes; {
		r := records[len(nodes)]
		nodes, size = append(nodes, nodeOf(r, locks[r.ID])), size+weight(r)
	}
	return nodes, len(nodes) < len(records), err
}

// load is shown for ids. It reads a few at a time, and so no more than fit.
func (c call) load(ids []int64) (_ []node, cut bool, _ error) {
	var (
		records []store.Record
		size    int
	)
	for some := range slices.Chunk(ids, 16) {
		if cut = size >= mostBytes; cut {
			break
		}
		more, err := c.Nodes(some...)
		if err != nil {
			return nil, false, err
		}
		for _, r := range more {
			records, size = append(records, r), size+weight(r)
		}
	}
	nodes, over, err := c.shown(records)
	return nodes, cut || over, err
}

func idsOf(records []store.Record) []int64 {
	return dialect.ListOf(records, func(r store.Record) int64 { return r.ID })
}

type edge struct {
	ID         string           `json:"id"`
	Source     string           `json:"source"`
	Target     string           `json:"target"`
	Type       string           `json:"type"`
	Properties store.Properties `json:"properties"`
	Created    string           `json:"created"`
}

const edgePrefix = "edge-"

func edgeID(link int64) string { return fmt.Sprint(edgePrefix, link) }

func (c call) edges(links []store.Link) ([]edge, error) {
	var ends []int64
	for _, l := range links {
		ends = append(ends, l.Source, l.Target)
	}
	slices.Sort(ends)
	names := map[int64]string{}
	for some := range slices.Chunk(slices.Compact(ends), 64) {
		records, err := c.Nodes(some...)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			names[r.ID] = api.NodeID(r)
		}
	}
	return dialect.ListOf(links, func(l store.Link) edge {
		return edge{edgeID(l.ID), names[l.Source], names[l.Target], l.Type, l.Properties, iso(l.CreatedAt)}
	}), nil
}

// linkOf returns the link of an edge's id, unless it is deleted or was never there.
func linkOf(g memory.Graph, given id) (_ store.Link, found bool, _ error) {
	number, _ := strconv.ParseInt(strings.TrimPrefix(strings.TrimSpace(string(given)), edgePrefix), 10, 64) // no link has a zero
	links, err := g.Links(number)
	if len(links) == 0 || !links[0].DeletedAt.IsZero() {
		return store.Link{}, false, err
	}
	return links[0], true, err
}

// page says which part of a list is wanted.
type page struct {
	Limit  int `json:"limit,omitempty" jsonschema:"How many to list; 500 by default, and at most 1000."`
	Offset int `json:"offset,omitempty"`
}

const usualListed, mostListed = 500, 1000

// query returns the nodes of a class that have each filter's value and are wanted, oldest first.
func (c call) query(class string, given op.Object, p page, wanted func(node, store.Lock) bool) ([]node, envelope, error) {
	filters, err := members("filters", given)
	if err != nil {
		return nil, envelope{}, err
	}
	locks, err := c.EveryLock()
	nodes, size, skip := []node{}, 0, p.Offset
	for r, failed := range c.Every(strings.TrimSpace(class)) {
		if err := cmp.Or(err, failed); err != nil {
			return nil, envelope{}, err
		}
		n := nodeOf(r, locks[r.ID])
		if !n.has(filters) || wanted != nil && !wanted(n, locks[r.ID]) {
			continue
		}
		if skip--; skip >= 0 {
			continue
		}
		if len(nodes) == dialect.PageSize(p.Limit, usualListed, mostListed) || size >= mostBytes {
			return nodes, cutIf(true, "There are more; go on with offset %d.", max(p.Offset, 0)+len(nodes)), nil
		}
		nodes, size = append(nodes, n), size+weight(r)
	}
	return nodes, succeeded, err
}

func (n node) has(filters map[string]any) bool {
	for key, wanted := range filters {
		value, found := flattened(n.Properties, key)
		if !found {
			value = map[string]any{"id": n.ID, "type": n.Type, "project": n.Project}[key]
		}
		if !jsonval.Equal(value, wanted) {
			return false
		}
	}
	return true
}

// flattened finds a member as a_b names the b within a.
func flattened(members map[string]any, key string) (any, bool) {
	if value, found := members[key]; found {
		return value, true
	}
	for name, value := range members {
		inner, isObject := value.(map[string]any)
		if rest, under := strings.CutPrefix(key, name+"_"); isObject && under {
			if value, found := flattened(inner, rest); found {
				return value, true
			}
		}
	}
	return nil, false
}
