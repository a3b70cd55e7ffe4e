package run

import (
	"runtime/debug"
	"slices"
	"time"

	"mimir/store"
)

// Runs that have ended stay in memory for a while, to spare their replay.
const (
	keptEnded       = 16
	keptEndedMemory = 32 << 20
	// keptLarge is how long a run that is larger than keptEndedMemory stays after it was last used.
	keptLarge = 10 * time.Second
)

// endedRun is a run in Manager.ended.
type endedRun struct {
	*run
	memory int
	usedAt time.Time
}

// retire moves a run whose end is on disk out of the live ones. The caller holds its lock, or is its only user.
func (m *Manager) retire(r *run) {
	r.cache.budget = keptEndedMemory / 8
	r.cache.trim()
	r.reportMemory()
	r.closeLedgers()
	r.environment = nil
	memory := r.cache.held + r.cache.texts.memory + r.cache.versions.memory

	m.mu.Lock()
	defer m.mu.Unlock()
	if m.live[r.record.ID] != nil {
		m.Log.Info("run ended", "run", r.record.ID, "status", r.outcome)
		if (r.base != "" || len(r.fileSteps) > 0) && m.FilesLeft != nil {
			m.goroutines.Go(func() { m.FilesLeft(r.record.ID) })
		}
		if r.request.Rows != nil && r.outcome != store.RunCompleted {
			m.goroutines.Go(r.saveRowsOfUnfinished)
		}
	}
	delete(m.live, r.record.ID)
	m.liveCount.Store(int64(len(m.live)))
	m.ended = append(m.ended, &endedRun{run: r, memory: memory, usedAt: time.Now()})
	m.shrinkEnded()
	if memory > keptEndedMemory || r.bytes > keptEndedMemory {
		time.AfterFunc(keptLarge, m.dropLargeRun)
	}
}

// shrinkEnded drops the oldest runs until the rest fit, and keeps the newest whatever its size.
func (m *Manager) shrinkEnded() {
	total := 0
	for i, ended := range slices.Backward(m.ended) {
		total += ended.memory
		kept := len(m.ended) - i
		if kept > 1 && (kept > keptEnded || total > keptEndedMemory) {
			m.ended = slices.Delete(m.ended, 0, i+1)
			return
		}
	}
}

// dropLargeRun gives the memory of a large run back to the system, once nobody looks at that run.
func (m *Manager) dropLargeRun() {
	if isClosed(m.stopping) {
		return
	}
	if m.forgetLarge(keptLarge) {
		time.AfterFunc(keptLarge, m.dropLargeRun)
		return
	}
	debug.FreeOSMemory()
}

// forgetLarge drops every run that is too large to keep and has not been used for idle. It reports whether a large
// run stays.
func (m *Manager) forgetLarge(idle time.Duration) (stays bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	isLarge := func(ended *endedRun) bool { return ended.memory > keptEndedMemory }
	m.ended = slices.DeleteFunc(m.ended, func(ended *endedRun) bool {
		return isLarge(ended) && time.Since(ended.usedAt) >= idle
	})
	return slices.ContainsFunc(m.ended, isLarge)
}

func (m *Manager) forgetEnded() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ended = nil
}

// inMemory returns the run with exactly this id, live or ended, or nil if it would have to be loaded.
func (m *Manager) inMemory(id string) *run {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.IndexFunc(m.ended, func(ended *endedRun) bool { return ended.record.ID == id }); i >= 0 {
		m.ended[i].usedAt = time.Now()
		return m.ended[i].run
	}
	return m.live[id]
}
