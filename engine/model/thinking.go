package model

import (
	"strings"
	"unicode"
)

const (
	thinkOpen  = "<think>"
	thinkClose = "</think>"
)

// trimmedText collects a text, and gives it with no white space at either end at no further cost.
type trimmedText struct {
	text strings.Builder
	end  int
}

func (t *trimmedText) write(piece string) {
	if t.text.Len() == 0 {
		piece = strings.TrimLeftFunc(piece, unicode.IsSpace)
	}
	if content := strings.TrimRightFunc(piece, unicode.IsSpace); content != "" {
		t.end = t.text.Len() + len(content)
	}
	t.text.WriteString(piece)
}

func (t *trimmedText) String() string { return t.text.String()[:t.end] }

// untrimmed has the white space at the end too.
func (t *trimmedText) untrimmed() string { return t.text.String() }

// thinkSplitter separates a reply's answer from the reasoning that comes before it, and reads each piece only once.
// A tag may straddle any number of pieces. Tags further on belong to the answer.
type thinkSplitter struct {
	// text is what has come since the last tag that counted.
	text trimmedText
	// opened says that text follows the opening tag, and closed that it is the answer.
	opened, closed bool
	reasoning      string
}

func (s *thinkSplitter) write(piece string) {
	searched := len(s.text.untrimmed())
	s.text.write(piece)
	if s.closed {
		return
	}
	text := s.text.untrimmed()
	if rest, opens := strings.CutPrefix(text, thinkOpen); opens && !s.opened {
		s.opened = true
		s.text = trimmedText{}
		s.write(rest)
		return
	}
	tag := thinkClose
	if !s.opened { // some chat templates put the opening tag in the prompt
		tag = "\n" + thinkClose + "\n"
	}
	from := max(searched-len(tag), 0)
	if at := strings.Index(text[from:], tag); at >= 0 {
		s.close(text[:from+at], text[from+at+len(tag):])
	}
}

func (s *thinkSplitter) close(before, after string) {
	s.closed = true
	if !s.opened && strings.Contains(before, thinkOpen) {
		return
	}
	s.reasoning = strings.TrimSpace(before)
	s.text = trimmedText{}
	s.text.write(after)
}

// split returns both as they stand. Until the reply is complete, it holds back what may be the start of a tag.
func (s *thinkSplitter) split(complete bool) (answer, reasoning string) {
	text := s.text.String()
	switch {
	case s.closed:
		return text, s.reasoning
	case s.opened && complete:
		return "", text
	case s.opened:
		return "", withoutStartOf(thinkClose, text)
	case !complete && strings.HasPrefix(thinkOpen, text):
		return "", ""
	}
	return text, ""
}

func withoutStartOf(tag, text string) string {
	for length := len(tag); length > 0; length-- {
		if before, found := strings.CutSuffix(text, tag[:length]); found {
			return strings.TrimSpace(before)
		}
	}
	return text
}
