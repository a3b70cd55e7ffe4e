package model

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"mimir/engine/op"
)

// splitThinking feeds a text to a splitter one character at a time.
func splitThinking(text string, complete bool) (answer, reasoning string) {
	var splitter thinkSplitter
	for piece := range strings.SplitSeq(text, "") {
		splitter.write(piece)
	}
	return splitter.split(complete)
}

// streams has each kind of stream by its first chunk and by all that follow.
var streams = map[string][2]chunk{
	"answer":      {{text: "a"}, {text: "word\n"}},
	"tags":        {{text: "<think>"}, {text: "word "}},
	"white space": {{text: "a"}, {text: " \n"}},
	"reasoning":   {{text: "<think>a"}, {reasoning: "word "}},
	"call": {
		{calls: []callPiece{{name: "write", arguments: `{"a":"`}}},
		{calls: []callPiece{{name: "write", arguments: "word}"}}},
	},
}

func receiveStream(stream [2]chunk, chunks int) {
	c := &call{endpoint: &Endpoint{onChange: func() {}}, observe: unobserved}
	_ = c.receive(stream[0])
	for range chunks {
		_ = c.receive(stream[1])
	}
	_ = c.receive(chunk{done: true})
}

func BenchmarkStream(b *testing.B) {
	for name, stream := range streams {
		for _, chunks := range []int{16_000, 128_000} {
			b.Run(fmt.Sprint(name, "/", chunks), func(b *testing.B) {
				for b.Loop() {
					receiveStream(stream, chunks)
				}
			})
		}
	}
}

func TestNoChunkCopiesTheReplySoFar(t *testing.T) {
	const chunks, mostPerChunk = 16_000, 2000
	for name, stream := range streams {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		receiveStream(stream, chunks)
		runtime.ReadMemStats(&after)
		if got := (after.TotalAlloc - before.TotalAlloc) / chunks; got > mostPerChunk {
			t.Errorf("%s: %d bytes for each chunk, want at most %d", name, got, mostPerChunk)
		}
	}
}

func TestAnEndlessResponseIsRefusedEarly(t *testing.T) {
	const (
		mebibytes = 400
		mostRead  = 128 // far above the limit of 16 MiB, since the sockets' buffers can hold tens of MiB more
	)
	mebibyte := strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct{ provider, piece string }{
		"a line from Ollama":       {Ollama, mebibyte},
		"a line from OpenAI":       {OpenAI, mebibyte},
		"lines that are no events": {OpenAI, mebibyte + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			sent := 0
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				for ; sent < mebibytes; sent++ {
					if _, err := io.WriteString(w, c.piece); err != nil {
						return
					}
				}
			}))
			_, err := endpointAt(t, Config{URL: server.URL, Provider: c.provider}).Chat(t.Context(), hello, unobserved)
			server.Close()
			if !op.HasCode(err, op.CodeTooLarge) {
				t.Errorf("got %.200v, want %s", err, op.CodeTooLarge)
			}
			if sent > mostRead {
				t.Errorf("%d MiB were sent, want at most %d", sent, mostRead)
			}
		})
	}
}
