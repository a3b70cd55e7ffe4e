package graph

import (
	"cmp"
	"slices"
)

// Region is a part of the graph with no cycle left in it: the whole graph, or
// one turn of a cycle, which is that cycle without the routes to its head. Each
// cycle inside a region counts as one unit.
type Region struct {
	Head  *Vertex // nil for the whole graph
	Units []*Unit // each comes after those that lead to it
	// Outline is the units in the order for drawing them as a tree.
	Outline []*Unit

	unitOf map[*Vertex]*Unit
}

// Unit is a single node or a whole cycle.
type Unit struct {
	Index  int
	Vertex *Vertex // for a cycle, its head
	Cycle  *Region
	In     []*Unit
	Out    []*Unit

	Level  int  // how many forks lie above it in the outline
	Branch bool // it is the first of a fork's branch
}

// UnitOf returns the unit that holds v, or nil when v is outside the region.
func (r *Region) UnitOf(v *Vertex) *Unit { return r.unitOf[v] }

// Size is how many nodes the region holds.
func (r *Region) Size() int { return len(r.unitOf) }

// depthFirstRanks numbers the nodes as a depth-first walk first meets them.
func depthFirstRanks(start *Vertex) map[*Vertex]int {
	ranks := map[*Vertex]int{}
	var visit func(*Vertex)
	visit = func(v *Vertex) {
		ranks[v] = len(ranks)
		for _, next := range v.Routes {
			if _, seen := ranks[next]; !seen {
				visit(next)
			}
		}
	}
	visit(start)
	return ranks
}

// newRegion splits nodes into units. It fails when cycles nest too deeply.
func newRegion(nodes []*Vertex, first *Vertex, ranks map[*Vertex]int, nesting int) (*Region, bool) {
	if nesting > maxNesting {
		return nil, false
	}
	r := &Region{unitOf: make(map[*Vertex]*Unit, len(nodes))}
	if nesting > 0 {
		r.Head = first
	}
	for _, v := range nodes {
		r.unitOf[v] = nil
	}

	components := r.components(first)
	for i, members := range components {
		head := slices.MinFunc(members, func(a, b *Vertex) int { return cmp.Compare(ranks[a], ranks[b]) })
		unit := &Unit{Index: i, Vertex: head}
		routesToItself := head != r.Head && slices.Contains(head.Routes, head)
		if len(members) > 1 || routesToItself {
			cycle, ok := newRegion(members, head, ranks, nesting+1)
			if !ok {
				return nil, false
			}
			unit.Cycle = cycle
		}
		for _, v := range members {
			r.unitOf[v] = unit
		}
		r.Units = append(r.Units, unit)
	}

	for i, members := range components {
		r.connect(r.Units[i], members)
	}
	r.outline()
	return r, true
}

// leadsTo reports whether a route to v stays inside the region.
func (r *Region) leadsTo(v *Vertex) bool {
	_, inside := r.unitOf[v]
	return inside && v != r.Head
}

// connect links a unit to each other unit that its members have a route to.
func (r *Region) connect(from *Unit, members []*Vertex) {
	for _, v := range members {
		for _, next := range v.Routes {
			to := r.unitOf[next]
			if !r.leadsTo(next) || to == from {
				continue
			}
			isConnected := len(to.In) > 0 && to.In[len(to.In)-1] == from
			if !isConnected {
				from.Out = append(from.Out, to)
				to.In = append(to.In, from)
			}
		}
	}
}

// components returns the strongly connected components, by Tarjan's method,
// each after those that lead to it and otherwise in the order of the routes.
func (r *Region) components(first *Vertex) [][]*Vertex {
	const finished = maxNodes * maxNodes // higher than the number of any visit
	var (
		found [][]*Vertex
		stack []*Vertex
		order = map[*Vertex]int{}
		visit func(*Vertex) int
	)
	visit = func(v *Vertex) int {
		if n, seen := order[v]; seen {
			return n
		}
		own := len(order)
		bottom := len(stack)
		order[v] = own
		stack = append(stack, v)

		lowest := own
		for _, next := range slices.Backward(v.Routes) {
			if r.leadsTo(next) {
				lowest = min(lowest, visit(next))
			}
		}
		if lowest == own {
			for _, member := range stack[bottom:] {
				order[member] = finished
			}
			found = append(found, slices.Clone(stack[bottom:]))
			stack = stack[:bottom]
		}
		return lowest
	}
	visit(first)
	slices.Reverse(found)
	return found
}

// outline arranges the units as a tree. A unit's parent is the last unit that every path to it passes through (its
// immediate dominator). The branches of a fork are indented one level, and the unit where they meet is not.
func (r *Region) outline() {
	parents := make([]*Unit, len(r.Units))
	children := make([][]*Unit, len(r.Units))
	for _, unit := range r.Units[1:] {
		parent := unit.In[0]
		for _, other := range unit.In[1:] {
			parent = commonAncestor(parent, other, parents)
		}
		parents[unit.Index] = parent
		children[parent.Index] = append(children[parent.Index], unit)
	}
	r.addToOutline(r.Units[0], children)
}

func commonAncestor(a, b *Unit, parents []*Unit) *Unit {
	for a != b {
		if b.Index > a.Index {
			b = parents[b.Index]
		} else {
			a = parents[a.Index]
		}
	}
	return a
}

func (r *Region) addToOutline(unit *Unit, children [][]*Unit) {
	r.Outline = append(r.Outline, unit)
	for _, child := range children[unit.Index] {
		child.Level = unit.Level
		child.Branch = len(unit.Out) > 1 && len(child.In) == 1
		if child.Branch {
			child.Level++
		}
		r.addToOutline(child, children)
	}
}
