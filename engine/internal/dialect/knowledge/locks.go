package knowledge

import (
	"time"

	"mimir/engine/internal/dialect"
	"mimir/engine/internal/memory"
	"mimir/engine/op"
	"mimir/store"
)

// A lease is how long a lock lasts.
const (
	defaultLease = 5 * time.Minute
	maxLease     = 30 * 24 * time.Hour
)

type lockArguments struct {
	Operation string    `json:"operation" jsonschema:"acquire, release, query_available or cleanup."`
	NodeID    id        `json:"node_id,omitempty"`
	Agent     string    `json:"agent_id,omitempty" jsonschema:"A name of your own, the same for acquire and release."`
	TimeoutMS *int64    `json:"timeout_ms,omitempty" jsonschema:"How long the lock lasts; 300000 by default. Acquire it again to renew it."`
	Type      string    `json:"type,omitempty" jsonschema:"For query_available, like filters."`
	Filters   op.Object `json:"filters,omitzero"`
	page
}

func (in lockArguments) operationName() string { return in.Operation }

var lockOperations = map[string]func(call, lockArguments) (reply, error){
	"acquire":         call.acquire,
	"release":         call.release,
	"query_available": call.queryUnlocked,
	"cleanup":         call.releaseExpiredLocks,
}

type lockState struct {
	Holder  string `json:"lockedBy,omitempty"`
	Expires string `json:"lockExpiresAt,omitempty"`
}

// changeLock tries to acquire or release a node's lock. It returns whether that succeeded, and who holds the lock now.
func (c call) changeLock(
	in lockArguments, try func(e memory.Editor, node int64) (bool, error),
) (done bool, state lockState, _ error) {
	if err := requireArguments("node_id", string(in.NodeID), "agent_id", in.Agent); err != nil {
		return false, lockState{}, err
	}

	effect, err := c.apply(func(e memory.Editor) (memory.Effect, error) {
		record, err := e.Graph().Node(string(in.NodeID), "")
		if err != nil {
			return memory.Effect{}, err
		}
		effect := effectOn(record)
		effect.Done, err = try(e, record.ID)
		return effect, err
	})
	if err != nil {
		return false, lockState{}, err
	}

	lock, err := c.Lock(effect.Nodes[0])
	if lock.Holder != "" {
		state = lockState{Holder: lock.Holder, Expires: isoTime(lock.ExpiresAt)}
	}
	return effect.Done, state, err
}

func (c call) queryUnlocked(in lockArguments) (reply, error) {
	isUnlocked := func(_ node, lock store.Lock) bool { return !lock.Held() }
	nodes, status, err := c.query(in.Type, in.Filters, in.page, isUnlocked)
	return &nodesReply{envelope: status, Count: len(nodes), Nodes: nodes}, err
}

type cleanupReply struct {
	envelope
	Cleaned int `json:"cleaned"`
}

func (c call) releaseExpiredLocks(lockArguments) (reply, error) {
	effect, err := c.apply(func(e memory.Editor) (memory.Effect, error) {
		count, err := e.ReleaseExpired()
		return memory.Effect{NodeCount: count}, err
	})
	return &cleanupReply{
		envelope: withMessage("Cleared the locks that had expired: %d.", effect.NodeCount),
		Cleaned:  effect.NodeCount,
	}, err
}

func (l lockState) message() envelope {
	if l.Holder == "" {
		return withMessage("Nobody holds the lock now.")
	}
	return withMessage("%s holds the lock until %s.", l.Holder, l.Expires)
}

func (c call) acquire(in lockArguments) (reply, error) {
	lease := dialect.ValueOr(in.TimeoutMS, defaultLease.Milliseconds())
	if lease < 1 || lease > maxLease.Milliseconds() {
		return nil, invalid("timeout_ms is how long the lock lasts, from 1 ms to 30 days")
	}
	locked, state, err := c.changeLock(in, func(e memory.Editor, node int64) (bool, error) {
		return e.Acquire(node, in.Agent, time.Duration(lease)*time.Millisecond)
	})
	return &struct {
		envelope
		Locked bool `json:"locked"`
		lockState
	}{envelope: state.message(), Locked: locked, lockState: state}, err
}

func (c call) release(in lockArguments) (reply, error) {
	unlocked, state, err := c.changeLock(in, func(e memory.Editor, node int64) (bool, error) {
		return e.Release(node, in.Agent)
	})
	return &struct {
		envelope
		Unlocked bool `json:"unlocked"`
		lockState
	}{envelope: state.message(), Unlocked: unlocked, lockState: state}, err
}
