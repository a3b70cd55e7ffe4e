package model

import (
	"slices"
	"strings"
	"unicode"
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

// thinkTags is a pair of tags that models write round their reasoning.
type thinkTags struct{ open, close string }

var allThinkTags = []thinkTags{
	{open: "<think>", close: "</think>"},
	{open: "<thinking>", close: "</thinking>"},
	{open: "<thought>", close: "</thought>"},
	{open: "[THINK]", close: "[/THINK]"},
	{open: "<|channel>thought", close: "<channel|>"},
}

// longestTag is enough to look back for a tag that straddles two pieces, with a line end on each side.
const longestTag = len("\n</thinking>\n")

// mentionsThinkTags reports whether the conversation has a closing tag, which the answer may then well quote.
func (r Request) mentionsThinkTags() bool {
	return slices.ContainsFunc(allThinkTags, func(tags thinkTags) bool {
		hasTag := func(turn Turn) bool { return strings.Contains(turn.Text, tags.close) }
		return strings.Contains(r.Prompt, tags.close) || slices.ContainsFunc(r.Turns, hasTag)
	})
}

// thinkSplitter separates a reply's answer from the reasoning that comes before it, and reads each piece only once.
// A tag may straddle any number of pieces. Tags further on belong to the answer.
type thinkSplitter struct {
	// mayQuoteTags says that a closing tag with no opener counts only at the very start, or on a line of its own.
	mayQuoteTags bool
	// text is what has come since the last tag that counted.
	text trimmedText
	// closer is the tag that matches the opener, once there is one. closed says that text is the answer.
	closer    string
	closed    bool
	reasoning string
}

func (s *thinkSplitter) write(piece string) {
	if piece == "" {
		return
	}
	searchFrom := max(len(s.text.untrimmed())-longestTag, 0)
	s.text.write(piece)
	text := s.text.untrimmed()
	if s.closed {
		s.reopen(text)
		return
	}
	if s.closer != "" {
		if at := strings.Index(text[searchFrom:], s.closer); at >= 0 {
			s.close(text, searchFrom+at, s.closer)
		}
		return
	}
	for _, tags := range allThinkTags {
		if rest, opens := strings.CutPrefix(text, tags.open); opens {
			s.closer = tags.close
			s.text = trimmedText{}
			s.write(rest)
			return
		}
	}
	s.closeWithoutOpener(text, searchFrom)
}

// reopen takes a block of reasoning that directly follows another for reasoning too.
func (s *thinkSplitter) reopen(answer string) {
	for _, tags := range allThinkTags {
		if rest, opens := strings.CutPrefix(answer, tags.open); opens && tags.close == s.closer {
			s.closed = false
			s.text = trimmedText{}
			s.write(rest)
		}
	}
}

// closeWithoutOpener looks for a closing tag alone, since some chat templates put the opener in the prompt.
func (s *thinkSplitter) closeWithoutOpener(text string, searchFrom int) {
	for _, tags := range allThinkTags {
		at := strings.Index(text[searchFrom:], tags.close)
		if at < 0 {
			continue
		}
		at += searchFrom
		before := text[:at]
		after := text[at+len(tags.close):]
		if s.isQuoted(before, after) {
			continue
		}
		if strings.Contains(before, tags.open) { // a whole pair in the middle of an answer
			s.closed = true
		} else {
			s.close(text, at, tags.close)
		}
		return
	}
}

// introducesTag matches the end of a text that is about to speak of a tag. Reasoning does not end in these words.
var introducesTag = ignoreCase(
	`(\b(the|an?|closing|literal|tag|token|with|to|of|by|as|at|and|or|after|before|until) ["'(]?|` +
		` ["'(]|` + "`" + `)$`)

// isQuoted tells a closing tag that the answer speaks of from one that ends the reasoning.
func (s *thinkSplitter) isQuoted(before, after string) bool {
	const longestIntroduction = 16
	isOwnLine := strings.HasSuffix(before, "\n") && strings.HasPrefix(after, "\n")
	isJSON := strings.HasPrefix(before, "{") || strings.HasPrefix(before, `["`) || strings.HasPrefix(before, "[{")
	switch {
	case before == "":
		return false
	case strings.HasPrefix(before, "```"):
		return true
	case isOwnLine:
		return false
	}
	return s.mayQuoteTags || isJSON || introducesTag.MatchString(before[max(0, len(before)-longestIntroduction):])
}

func (s *thinkSplitter) close(text string, at int, tag string) {
	s.closed = true
	s.reasoning = strings.TrimSpace(s.reasoning + "\n" + text[:at])
	s.text = trimmedText{}
	s.write(text[at+len(tag):])
}

// split returns both as they stand. Until the reply is complete, it holds back what may be the start of a tag.
func (s *thinkSplitter) split(complete bool) (answer, reasoning string) {
	text := s.text.String()
	mayOpen := func(tags thinkTags) bool { return strings.HasPrefix(tags.open, text) }
	switch {
	case s.closed:
		return text, s.reasoning
	case s.closer != "" && complete:
		return "", text
	case s.closer != "":
		return "", withoutStartOf(s.closer, text)
	case !complete && slices.ContainsFunc(allThinkTags, mayOpen):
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
