package knowledge

import (
	"cmp"
	"time"

	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

const usualLease, longestLease = 5 * time.Minute, 30 * 24 * time.Hour

type lockArguments struct {
	Operation string    `json:"operation" jsonschema:"acquire, release, query_available or cleanup."`
	NodeID    id        `json:"node_id,omitempty"`
	Agent     string    `json:"agent_id,omitempty" jsonschema:"A name of your own, the same for acquire and release."`
	TimeoutMS *int64    `json:"timeout_ms,omitempty" jsonschema:"How long the lock lasts; 300000 by default. Acquire it again to renew it."`
	Type      string    `json:"type,omitempty" jsonschema:"For query_available, as is filters."`
	Filters   op.Object `json:"filters,omitzero"`
	page
}

func (in lockArguments) named() string { return in.Operation }

var lockOperations = map[string]func(call, lockArguments) (reply, error){
	"acquire": call.acquire, "release": call.release,
	"query_available": func(c call, in lockArguments) (reply, error) {
		nodes, cut, err := c.query(in.Type, in.Filters, in.page, func(_ node, lock store.Lock) bool { return !lock.Held() })
		return &someNodes{cut, len(nodes), nodes}, err
	},
	"cleanup": func(c call, _ lockArguments) (reply, error) {
		effect, err := c.apply(func(e memory.Editor) (effect memory.Effect, err error) {
			effect.NodeCount, err = e.ReleaseExpired()
			return effect, err
		})
		return &struct {
			envelope
			Cleaned int `json:"cleaned"`
		}{said("Cleared the locks that had expired: %d.", effect.NodeCount), effect.NodeCount}, err
	},
}

type holding struct {
	Holder  string `json:"lockedBy,omitempty"`
	Expires string `json:"lockExpiresAt,omitempty"`
}

// onLock tries something on a node's lock, and says who has it after that.
func (c call) onLock(in lockArguments, try func(e memory.Editor, node int64) (bool, error)) (done bool, now holding, _ error) {
	if err := needs("node_id", string(in.NodeID), "agent_id", in.Agent); err != nil {
		return false, now, err
	}
	effect, err := c.apply(func(e memory.Editor) (memory.Effect, error) {
		effect, err := only(e.Graph().Node(string(in.NodeID), ""))
		if err == nil {
			effect.Done, err = try(e, effect.Nodes[0])
		}
		return effect, err
	})
	if err != nil {
		return false, now, err
	}
	lock, err := c.Lock(effect.Nodes[0])
	if lock.Holder != "" {
		now = holding{lock.Holder, iso(lock.ExpiresAt)}
	}
	return effect.Done, now, err
}

func (h holding) message() envelope {
	if h.Holder == "" {
		return said("Nobody holds the lock now.")
	}
	return said("%s holds the lock until %s.", h.Holder, h.Expires)
}

func (c call) acquire(in lockArguments) (reply, error) {
	lease := *cmp.Or(in.TimeoutMS, new(usualLease.Milliseconds()))
	if lease < 1 || lease > longestLease.Milliseconds() {
		return nil, invalid("timeout_ms is how long the lock lasts, from 1 ms to 30 days")
	}
	locked, now, err := c.onLock(in, func(e memory.Editor, node int64) (bool, error) {
		return e.Acquire(node, in.Agent, time.Duration(lease)*time.Millisecond)
	})
	return &struct {
		envelope
		Locked bool `json:"locked"`
		holding
	}{now.message(), locked, now}, err
}

func (c call) release(in lockArguments) (reply, error) {
	unlocked, now, err := c.onLock(in, func(e memory.Editor, node int64) (bool, error) { return e.Release(node, in.Agent) })
	return &struct {
		envelope
		Unlocked bool `json:"unlocked"`
		holding
	}{now.message(), unlocked, now}, err
}
