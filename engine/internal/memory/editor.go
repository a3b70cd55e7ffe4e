package memory

import (
	"cmp"
	"context"
	"maps"
	"time"

	"mimir/engine/api"
	"mimir/engine/jsonval"
	"mimir/engine/op"
	"mimir/store"
)

// Editor makes one atomic change to nodes, links and locks.
type Editor struct {
	w    writer
	from op.Origin
	// blank is what a new node starts as: in the caller's project and session.
	blank store.Record
}

// Effect is what a change did. It is kept for a call that is sent again, and so has no text.
type Effect struct {
	Nodes, Links         []int64
	NodeCount, LinkCount int
	Done                 bool
}

// Apply makes all of a change or none. A call that is sent again gets the first one's effect.
func (m *Memory) Apply(ctx context.Context, from op.Origin, change func(Editor) (Effect, error)) (effect Effect, _ error) {
	blank, err := m.prepare(ctx, from, store.KindNote, api.Draft{})
	if err != nil {
		return effect, err
	}
	if blank.Project == "" { // or no project would see it
		blank.Scope = store.ScopeGlobal
	}
	return once(ctx, m, from, func(w writer) (Effect, error) { return change(Editor{w, from, blank}) })
}

// Now is the time of the change.
func (e Editor) Now() time.Time { return e.w.now }

// Graph reads, and sees the change so far.
func (e Editor) Graph() Graph { return Graph{e.w.ctx, e.w.View} }

// Add stores a node. The property id, if it has one, becomes its id.
func (e Editor) Add(class string, properties map[string]any) (store.Record, error) {
	r, properties := e.blank, maps.Clone(properties)
	if chosen := properties["id"]; chosen != nil {
		r.Name = Clean(jsonval.Text(chosen))
	}
	delete(properties, "id")
	r.Class = cmp.Or(Clean(class), api.ClassMemory)
	r.Type = r.Class
	r, err := withProperties(r, properties)
	if err := cmp.Or(err, checkNames(r.Class, r.Name)); err != nil {
		return r, err
	}
	if _, taken, err := e.Graph().Find(r.Name); taken || err != nil {
		return r, cmp.Or(err, error(op.Errorf(api.CodeNodeExists, "a node has the id %q already; update that, or choose another", r.Name)))
	}
	if err := e.w.attend(&r, e.from.Folder); err != nil {
		return r, err
	}
	saved, err := e.w.add(r)
	return saved.Record, err
}

// Update merges properties into a node's, and keeps what it said as a revision. Its id and its class stay.
func (e Editor) Update(old store.Record, changes map[string]any) (store.Record, error) {
	changes = maps.Clone(changes)
	delete(changes, "id")
	next, err := withProperties(old, changes)
	if err := cmp.Or(Changeable(old), err); err != nil || next == old {
		return old, err
	}
	return e.w.revise(old, next)
}

// Delete hides a node and its links, until the operator restores it.
func (e Editor) Delete(id int64) error {
	r, err := live(e.w.ctx, e.w.View, id)
	if err := cmp.Or(err, Changeable(r)); err != nil {
		return err
	}
	r.DeletedAt = e.w.now
	return e.w.replace(r)
}

// Changeable refuses an indexed file.
func Changeable(r store.Record) error {
	if r.Kind == store.KindFile {
		return op.Errorf(op.CodeInvalidParams, "%s is an indexed file, which follows the disk; change it there, or ignore it", r.Name)
	}
	return nil
}

// Link leads from one node to another. A list contains each todo once.
func (e Editor) Link(source, target store.Record, kind string, properties map[string]any) (link store.Link, err error) {
	link = store.Link{Source: source.ID, Target: target.ID, Type: Clean(kind), Author: e.w.author, CreatedAt: e.w.now}
	if link.Properties, err = encodeProperties(cleanValue(properties).(map[string]any)); err != nil {
		return link, err
	}
	switch isList := source.Class == api.ClassTodoList; {
	case link.Type == "" || checkNames(link.Type) != nil:
		return link, op.Errorf(op.CodeInvalidParams, "an edge needs a type, such as relates_to, of at most 4 KiB")
	case isList && target.Class != api.ClassTodo:
		return link, op.Errorf(op.CodeInvalidParams, "an edge that leaves a todoList must end at a todo, and %s is a %s", api.NodeID(target), target.Class)
	case isList && link.Type == api.Contains:
		if had, err := e.w.LinksBetween(e.w.ctx, source.ID, target.ID, link.Type); len(had) > 0 || err != nil {
			return append(had, link)[0], err
		}
	}
	return link, e.w.PutLink(&link)
}

// Unlink hides links, until the operator restores them.
func (e Editor) Unlink(links ...store.Link) (err error) {
	for i := 0; i < len(links) && err == nil; i++ {
		links[i].DeletedAt = e.w.now
		err = e.w.PutLink(&links[i])
	}
	return err
}

// Acquire grants a node's lock if it is free, has expired or is this holder's. It never waits.
func (e Editor) Acquire(node int64, holder string, lease time.Duration) (granted bool, _ error) {
	lock, err := e.Graph().Lock(node)
	holder = Clean(holder)
	if err := cmp.Or(err, checkNames(holder)); err != nil || lock.Held() && lock.Holder != holder {
		return false, err
	}
	return true, e.w.PutLock(store.Lock{Record: node, Holder: holder, Since: e.w.now, ExpiresAt: time.Now().Add(lease), Version: lock.Version + 1})
}

// Release frees a node's lock, if it is this holder's.
func (e Editor) Release(node int64, holder string) (released bool, _ error) {
	lock, err := e.Graph().Lock(node)
	if err != nil || lock.Holder == "" || lock.Holder != Clean(holder) {
		return false, err
	}
	return true, e.w.release(lock)
}

func (w writer) release(lock store.Lock) error {
	return w.PutLock(store.Lock{Record: lock.Record, Version: lock.Version})
}

// ReleaseExpired frees the locks that have been outlived, and counts them.
func (e Editor) ReleaseExpired() (count int, _ error) {
	locks, err := e.w.Unreleased(e.w.ctx)
	for i := 0; i < len(locks) && err == nil; i++ {
		if !locks[i].Held() {
			count, err = count+1, e.w.release(locks[i])
		}
	}
	return count, err
}
