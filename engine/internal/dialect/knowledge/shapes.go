package knowledge

import (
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

// maxReplyBytes is the approximate size at which a list of nodes is truncated, however few nodes it has.
const maxReplyBytes = 4 << 20

// id names a node. A note's number is accepted too, as a JSON string or a JSON number.
type id string

func (i *id) UnmarshalJSON(text []byte) error {
	if _, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		*i = id(text)
		return nil
	}
	return json.Unmarshal(text, (*string)(i))
}

// objectArgument decodes an argument that is an object, or an object encoded as a string.
// A missing argument gives an empty map.
func objectArgument(argument string, given op.Object) (map[string]any, error) {
	value, _ := jsonval.Decode(given.RawMessage) // a missing argument decodes to nil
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

func isoTime(t time.Time) string { return t.UTC().Format(api.ISOTime) }

type node struct {
	ID         string         `json:"id"`
	Type       string         `json:"type"`
	Properties map[string]any `json:"properties"`
	Created    string         `json:"created"`
	Updated    string         `json:"updated"`
	// Observation is its id for the mem_* tools.
	Observation int64  `json:"observation_id"`
	Project     string `json:"project,omitempty"`
	laterNodes
}

// laterNodes says that a node may no longer hold. Each field is an observation_id. OlderThan is set only in a search.
type laterNodes struct {
	SupersededBy int64 `json:"superseded_by,omitempty"`
	OlderThan    int64 `json:"older_than,omitempty"`
}

func nodeOf(r store.Record, lock store.Lock) node {
	properties := memory.Properties(r)
	// A writer may have stored a version property of its own, or have written the lock's version back.
	// The lock's version replaces only a missing version or a lower number.
	stored, isNumber := jsonval.Number(properties["version"])
	isReplaceable := isNumber || properties["version"] == nil
	if isReplaceable && lock.Version > 0 && float64(lock.Version) > stored {
		properties["version"] = jsonval.Int(lock.Version)
	}
	if lock.Holder != "" {
		properties["lockedBy"] = lock.Holder
		properties["lockedAt"] = isoTime(lock.Since)
		properties["lockExpiresAt"] = isoTime(lock.ExpiresAt)
	}

	return node{
		ID:          api.NodeID(r),
		Type:        r.Class,
		Properties:  properties,
		Created:     isoTime(r.CreatedAt),
		Updated:     isoTime(r.UpdatedAt),
		Observation: r.ID,
		Project:     r.Project,

		laterNodes: laterNodes{SupersededBy: r.SupersededBy},
	}
}

func sizeOf(r store.Record) int { return len(r.Title) + len(r.Properties) + len(r.Content) }

// nodesOf turns records into nodes, as many as fit in a reply.
func (c call) nodesOf(records []store.Record) (nodes []node, truncated bool, _ error) {
	locks, err := c.Locks(idsOf(records)...)
	nodes = make([]node, 0, len(records))
	size := 0
	for _, record := range records {
		if size >= maxReplyBytes {
			break
		}
		nodes = append(nodes, nodeOf(record, locks[record.ID]))
		size += sizeOf(record)
	}
	c.Memory.RecordReads(c.ctx, c.from, records[:len(nodes)]...)
	return nodes, len(nodes) < len(records), err
}

// nodesOfHits is nodesOf for the hits of a search.
func (c call) nodesOfHits(hits []api.Hit) (nodes []node, truncated bool, _ error) {
	nodes, truncated, err := c.nodesOf(dialect.ListOf(hits, func(h api.Hit) store.Record { return h.Record }))
	for i := range nodes {
		if newer := hits[i].OlderThan; newer != nil {
			nodes[i].OlderThan = newer.ID
		}
	}
	return nodes, truncated, err
}

// loadNodes reads nodes by id, as many as fit in a reply.
// It reads in small batches, so as not to read many more than fit.
func (c call) loadNodes(ids []int64) (_ []node, truncated bool, _ error) {
	var (
		records []store.Record
		size    int
	)
	for batch := range slices.Chunk(ids, 16) {
		if size >= maxReplyBytes {
			truncated = true
			break
		}
		more, err := c.Nodes(batch...)
		if err != nil {
			return nil, false, err
		}
		for _, r := range more {
			records = append(records, r)
			size += sizeOf(r)
		}
	}
	nodes, overflowed, err := c.nodesOf(records)
	return nodes, truncated || overflowed, err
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
	for batch := range slices.Chunk(slices.Compact(ends), 64) {
		records, err := c.Nodes(batch...)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			names[r.ID] = api.NodeID(r)
		}
	}

	return dialect.ListOf(links, func(l store.Link) edge {
		return edge{
			ID:         edgeID(l.ID),
			Source:     names[l.Source],
			Target:     names[l.Target],
			Type:       l.Type,
			Properties: l.Properties,
			Created:    isoTime(l.CreatedAt),
		}
	}), nil
}

// linkOf returns the link that an edge id names. It is not found if it was deleted or never existed.
func linkOf(g memory.Graph, given id) (_ store.Link, found bool, _ error) {
	digits := strings.TrimPrefix(strings.TrimSpace(string(given)), edgePrefix)
	number, _ := strconv.ParseInt(digits, 10, 64) // a bad id gives 0, which no link has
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

const (
	defaultListLimit = 500
	maxListLimit     = 1000
)

// query returns a page of the nodes of a class that match the filters, oldest first.
// If keep is not nil, a node must satisfy it too. The envelope says whether there are more.
func (c call) query(
	class string, given op.Object, paging page, keep func(node, store.Lock) bool,
) ([]node, envelope, error) {
	filters, err := objectArgument("filters", given)
	if err != nil {
		return nil, envelope{}, err
	}

	locks, err := c.EveryLock()
	if err != nil {
		return nil, envelope{}, err
	}

	limit := dialect.PageSize(paging.Limit, defaultListLimit, maxListLimit)
	offset := max(paging.Offset, 0)
	nodes := []node{}
	var listed []store.Record
	defer func() { c.Memory.RecordReads(c.ctx, c.from, listed...) }()
	size := 0
	skipped := 0
	for record, err := range c.Every(strings.TrimSpace(class)) {
		if err != nil {
			return nil, envelope{}, err
		}
		lock := locks[record.ID]
		n := nodeOf(record, lock)
		if !n.has(filters) || (keep != nil && !keep(n, lock)) {
			continue
		}
		if skipped < offset {
			skipped++
			continue
		}
		if len(nodes) == limit || size >= maxReplyBytes {
			return nodes, truncatedIf(true, "There are more; go on with offset %d.", offset+len(nodes)), nil
		}
		nodes = append(nodes, n)
		listed = append(listed, record)
		size += sizeOf(record)
	}
	return nodes, succeeded, nil
}

// has reports whether the node has the value of every filter. A property hides the node's own field of that name.
func (n node) has(filters map[string]any) bool {
	for key, wanted := range filters {
		value, found := lookUpNested(n.Properties, key)
		if !found {
			value = n.field(key)
		}
		if !jsonval.Equal(value, wanted) {
			return false
		}
	}
	return true
}

// field returns a field of the node that a filter may name, or nil.
func (n node) field(name string) any {
	switch name {
	case "id":
		return n.ID
	case "type":
		return n.Type
	case "project":
		return n.Project
	}
	return nil
}

// lookUpNested looks a key up in nested objects, where a_b names the member b of the object a.
func lookUpNested(objectArgument map[string]any, key string) (any, bool) {
	if value, found := objectArgument[key]; found {
		return value, true
	}
	for name, value := range objectArgument {
		inner, isObject := value.(map[string]any)
		if rest, under := strings.CutPrefix(key, name+"_"); isObject && under {
			if value, found := lookUpNested(inner, rest); found {
				return value, true
			}
		}
	}
	return nil, false
}
