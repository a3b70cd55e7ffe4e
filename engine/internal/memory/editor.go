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
	// template is what a new node starts as: an empty note in the caller's project and session.
	template store.Record
}

// Effect is what a change did. It is stored for a repeated call, and so holds no text, which could need redacting.
type Effect struct {
	Nodes, Links         []int64
	NodeCount, LinkCount int
	Done                 bool
}

// Apply makes all of a change or none of it. A repeated call gets the first call's effect.
func (m *Memory) Apply(ctx context.Context, from op.Origin, change func(Editor) (Effect, error)) (Effect, error) {
	template, err := m.prepare(ctx, from, store.KindNote, api.Draft{})
	if err != nil {
		return Effect{}, err
	}
	if template.Project == "" { // otherwise no project would see the node
		template.Scope = store.ScopeGlobal
	}
	return writeIdempotent(ctx, m, from, func(w writer) (Effect, error) {
		return change(Editor{w: w, from: from, template: template})
	})
}

// Now is the time of the change.
func (e Editor) Now() time.Time { return e.w.now }

// Graph returns a reader that sees the change so far.
func (e Editor) Graph() Graph { return e.w.graph() }

// Add stores a node. If it has the property "id", that becomes the node's id.
func (e Editor) Add(class string, properties map[string]any) (store.Record, error) {
	r := e.template
	properties = maps.Clone(properties)
	if chosen := properties["id"]; chosen != nil {
		r.Name = Clean(jsonval.Text(chosen))
	}
	delete(properties, "id")
	r.Class = cmp.Or(Clean(class), api.ClassMemory)
	r.Type = r.Class
	r, err := withProperties(r, properties)
	if err != nil {
		return r, err
	}
	if err := checkNames(r.Class, r.Name); err != nil {
		return r, err
	}

	_, taken, err := e.Graph().Find(r.Name)
	if err != nil {
		return r, err
	}
	if taken {
		return r, op.Errorf(api.CodeNodeExists,
			"a node with the id %q already exists; update it, or choose another id", r.Name)
	}

	if err := e.w.touchSession(&r, e.from.Folder); err != nil {
		return r, err
	}
	saved, err := e.w.add(r)
	return saved.Record, err
}

// Update merges changes into a node's properties, and keeps the old ones as a revision. The id and the class stay.
func (e Editor) Update(old store.Record, changes map[string]any) (store.Record, error) {
	if err := RequireEditable(old); err != nil {
		return old, err
	}
	changes = maps.Clone(changes)
	delete(changes, "id")
	next, err := withProperties(old, changes)
	if err != nil || next == old {
		return old, err
	}
	return e.w.revise(old, next)
}

// Delete hides a node and its links, until the operator restores it.
func (e Editor) Delete(id int64) error {
	r, err := findLiveRecord(e.w.ctx, e.w.View, id)
	if err != nil {
		return err
	}
	if err := RequireEditable(r); err != nil {
		return err
	}
	r.DeletedAt = e.w.now
	return e.w.replace(r)
}

// RequireEditable returns an error for an indexed file, which only the index may change.
func RequireEditable(r store.Record) error {
	if r.Kind == store.KindFile {
		return op.Errorf(op.CodeInvalidParams,
			"%s is an indexed file, which follows the disk; change the file itself, or add an ignore pattern for it", r.Name)
	}
	return nil
}

// Link adds a link from one node to another. If a todo list already contains the todo, it returns the existing link.
func (e Editor) Link(source, target store.Record, kind string, properties map[string]any) (link store.Link, err error) {
	link = store.Link{Source: source.ID, Target: target.ID, Type: Clean(kind), Author: e.w.author, CreatedAt: e.w.now}
	if link.Properties, err = encodeProperties(cleanValue(properties).(map[string]any)); err != nil {
		return link, err
	}
	if link.Type == "" || checkNames(link.Type) != nil {
		return link, op.Errorf(op.CodeInvalidParams, "an edge needs a type, such as relates_to, of at most 4 KiB")
	}

	if link.Type == store.SupersededBy {
		if err := e.w.prepareSuccession(source, target); err != nil {
			return link, err
		}
	}

	fromList := source.Class == api.ClassTodoList
	if fromList && target.Class != api.ClassTodo {
		return link, op.Errorf(op.CodeInvalidParams,
			"an edge that leaves a todoList must end at a todo, and %s is a %s", api.NodeID(target), target.Class)
	}
	if fromList && link.Type == api.Contains {
		existing, err := e.w.LinksBetween(e.w.ctx, source.ID, target.ID, link.Type)
		if err != nil {
			return link, err
		}
		if len(existing) > 0 {
			return existing[0], nil
		}
	}
	err = e.w.PutLink(&link) // sets link.ID
	return link, err
}

// Unlink hides links, until the operator restores them.
func (e Editor) Unlink(links ...store.Link) error {
	for i := range links {
		links[i].DeletedAt = e.w.now
		if err := e.w.PutLink(&links[i]); err != nil {
			return err
		}
	}
	return nil
}

// Acquire grants a node's lock if it is free, has expired or is already this holder's. It never waits.
func (e Editor) Acquire(node int64, holder string, lease time.Duration) (granted bool, _ error) {
	lock, err := e.Graph().Lock(node)
	if err != nil {
		return false, err
	}
	holder = Clean(holder)
	if err := checkNames(holder); err != nil {
		return false, err
	}
	if lock.Held() && lock.Holder != holder {
		return false, nil
	}
	return true, e.w.PutLock(store.Lock{
		Record: node, Holder: holder, Since: e.w.now, ExpiresAt: time.Now().Add(lease), Version: lock.Version + 1,
	})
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

// ReleaseExpired frees the locks whose lease has run out, and counts them.
func (e Editor) ReleaseExpired() (count int, _ error) {
	locks, err := e.w.HeldLocks(e.w.ctx)
	if err != nil {
		return 0, err
	}
	for _, lock := range locks {
		if lock.Held() {
			continue
		}
		if err := e.w.release(lock); err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}
