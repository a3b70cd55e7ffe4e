package modeltest

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// signature stands for the reasoning of a turn in a form that only the server reads.
func signature(position int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "the reasoning of turn %d", position))
}

func (s *Server) recordReasoning(position int, reasoning string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sentReasoning[position] = append(s.sentReasoning[position], strings.TrimSpace(reasoning))
}

// hasSentReasoning reports whether the server has sent this reasoning at that position of any conversation.
func (s *Server) hasSentReasoning(position int, reasoning string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.sentReasoning[position], strings.TrimSpace(reasoning))
}

// reasoningComesBack refuses a conversation in which a turn that called a tool fails the check.
func reasoningComesBack(intact func(s *Server, position int, turn message) bool, refused *refusal) rule {
	return func(r *request) *refusal {
		for position, turn := range r.turns() {
			if len(turn.ToolCalls) > 0 && !intact(r.server, position, turn) {
				return refused
			}
		}
		return nil
	}
}
