package model

import "time"

// serialMargin is how long two calls must wait for, or overlap, each other before
// that says anything about the server and not about the network.
const serialMargin = 300 * time.Millisecond

// serialDetector infers from the timing of chunks whether a server answers only one call at a time.
// The endpoint's lock guards it.
type serialDetector struct {
	// latest is the stream that most recently got a chunk.
	latest streamSpan
	// overlappedAt is when two streams were last seen to run side by side.
	overlappedAt time.Time
	isSerial     bool
}

// streamSpan is the time from a stream's first chunk to its latest. The first chunk's time identifies the stream.
type streamSpan struct {
	model       string
	first, last time.Time
	hasEnded    bool
}

// recordChunk compares a call that has just got a chunk with the stream that got the chunk before.
func (d *serialDetector) recordChunk(c *call) {
	previous := d.latest
	d.latest = streamSpan{model: c.request.Model, first: c.first, last: c.last}

	isSameStream := previous.first.Equal(c.first)
	isTooShort := previous.last.Sub(previous.first) < serialMargin
	if previous.model != c.request.Model || isSameStream || isTooShort {
		return
	}
	if previous.last.Sub(c.first) >= serialMargin {
		d.overlappedAt = c.last
		d.isSerial = false
		return
	}

	isFirstChunk := c.last.Equal(c.first)
	waitedForPrevious := previous.hasEnded && isFirstChunk && previous.last.Sub(c.sent) >= serialMargin
	previousRanAlone := d.overlappedAt.Before(c.sent)
	if waitedForPrevious && previousRanAlone {
		d.isSerial = true
	}
}

// recordEnd notes that a call has ended.
func (d *serialDetector) recordEnd(c *call) {
	if d.latest.first.Equal(c.first) {
		d.latest.hasEnded = true
	}
}
