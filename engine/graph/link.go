package graph

import (
	"cmp"
	"slices"
)

// Block is the branches of a parallel node, up to their join.
type Block struct {
	*Parallel
	// Opener is the parallel node.
	Opener *Vertex
	// Join is where a branch goes when it ends, or nil when it just ends.
	Join *Vertex
}

// link resolves the routes, then checks what depends on them. It tolerates the gaps that earlier errors leave, so
// that all errors are reported together.
func (c *compiler) link(root field) {
	p := c.plan
	edges := map[string][]string{}
	for _, edge := range p.Edges {
		edges[edge.From] = append(edges[edge.From], edge.To)
	}
	for _, v := range p.Vertices {
		c.route(v, edges[v.ID])
	}
	p.markBlocks()

	reachable := reachableFrom([]*Vertex{p.Start}, nil)
	var live []*Vertex
	for _, v := range p.Vertices {
		if reachable[v] {
			live = append(live, v)
		} else if len(c.errors) == 0 {
			v.at.warn("no route leads here from the entry, so it never runs")
		}
	}

	region, ok := newRegion(live, p.Start, depthFirstRanks(p.Start), 0)
	if !ok {
		root.get("edges").fail("cycles are nested more than %d deep; move the inner ones into a subgraph", maxNesting)
		return
	}
	p.Root = region

	p.hasParallelTasks = p.findParallelTasks()
	c.checkKeys()
	c.checkCommands()
	c.chooseResult(root.get("output_key"), edges)
}

// route sets v.Next and v.Routes from the targets of the node's edges and the targets in its config.
func (c *compiler) route(v *Vertex, edges []string) {
	next := edges
	if v.Config != nil && v.Type.Traits().ChoosesTargets { // Config is nil if the node's config is not an object
		next = nil
		named := slices.Concat(v.choices...)
		for _, to := range edges {
			if to != End && !slices.Contains(named, to) {
				v.at.warn("a %s follows only the targets in its config, so its edge to %q is ignored", v.Type, to)
			}
		}
	}

	switch config := v.Config.(type) {
	case *Parallel:
		next = slices.Concat(config.entries, edges, []string{config.join})
	case *Transform:
		// The node that sets a branch's input has the branch's entry as its only choice, and always goes there.
		next = slices.Concat(edges, slices.Concat(v.choices...))
		v.choices = nil
	}

	v.choices = append(v.choices, next)
	v.Next = c.plan.lookUp(next)
	v.Routes = c.plan.lookUp(slices.Concat(v.choices...))
}

// lookUp returns each of the named nodes once, leaving out END.
func (p *Plan) lookUp(ids []string) []*Vertex {
	var found []*Vertex
	seen := map[*Vertex]bool{nil: true}
	for _, id := range ids {
		if v := p.byID[id]; !seen[v] {
			seen[v] = true
			found = append(found, v)
		}
	}
	return found
}

// Follow returns where a step of v goes when it picks the named targets. A
// branch of a parallel node that ends goes on to the join.
func (p *Plan) Follow(v *Vertex, targets []string) []*Vertex {
	next := p.lookUp(targets)
	if len(next) == 0 && v.Block != nil && v.Block.Join != nil {
		return []*Vertex{v.Block.Join}
	}
	return next
}

// reachableFrom returns the nodes that can be reached from starts without entering a node for which stop is true.
func reachableFrom(starts []*Vertex, stop func(*Vertex) bool) map[*Vertex]bool {
	found := map[*Vertex]bool{}
	pending := slices.Clone(starts)
	for len(pending) > 0 {
		v := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if !found[v] && (stop == nil || !stop(v)) {
			found[v] = true
			pending = append(pending, v.Routes...)
		}
	}
	return found
}

// blockMembers is a block with the nodes in its branches.
type blockMembers struct {
	block   *Block
	members map[*Vertex]bool
}

// newBlock finds the nodes that lie between a parallel node and its join.
func (p *Plan) newBlock(opener *Vertex, config *Parallel) blockMembers {
	isOpener := func(v *Vertex) bool { return v == opener }
	afterJoin := reachableFrom(p.lookUp([]string{config.join}), isOpener)
	isOutside := func(v *Vertex) bool { return v == opener || afterJoin[v] }
	return blockMembers{
		block:   &Block{Parallel: config, Opener: opener, Join: p.byID[config.join]},
		members: reachableFrom(p.lookUp(config.entries), isOutside),
	}
}

// markBlocks gives each node in a branch its block and a route to the join. That route is what makes the join wait
// for the node.
func (p *Plan) markBlocks() {
	var blocks []blockMembers
	for _, v := range p.Vertices {
		if config, ok := v.Config.(*Parallel); ok {
			blocks = append(blocks, p.newBlock(v, config))
		}
	}

	// Outer blocks go first, so that inner blocks overwrite them.
	slices.SortStableFunc(blocks, func(a, b blockMembers) int { return cmp.Compare(len(b.members), len(a.members)) })
	for _, found := range blocks {
		outer := found.block.Opener.Block
		if found.block.Join == nil && outer != nil {
			found.block.Join = outer.Join
		}
		for v := range found.members {
			v.Block = found.block
		}
	}

	for _, v := range p.Vertices {
		if v.Block == nil || v.Block.Join == nil {
			continue
		}
		if len(v.Next) == 0 {
			v.Next = []*Vertex{v.Block.Join}
		}
		if !slices.Contains(v.Routes, v.Block.Join) {
			v.Routes = append(v.Routes, v.Block.Join)
		}
	}
}
