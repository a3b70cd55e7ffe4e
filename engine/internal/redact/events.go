package redact

import (
	"context"
	"strings"

	"mimir/store"
)

const eventKind = "event of session"

// surveyEvents looks in the replies, calls and results of agents' sessions. Mimir cuts the middle out of a long one,
// and the reply to a save repeats the note's title.
func (s *survey) surveyEvents(ctx context.Context, view store.View) error {
	for event, err := range view.EveryEvent(ctx) {
		if err != nil {
			return err
		}
		e := &eraser{finders: []finder{s.texts.whole.Find, s.titles.whole.Find}}
		if strings.Contains(event.Text, ellipsis+"\n[") {
			e.finders = append(e.finders, s.texts.pieces.Find)
		}
		erased := event
		for _, text := range []*string{&erased.Call, &erased.Tool, &erased.Text} {
			*text = e.rewrite(*text)
		}
		if erased != event {
			s.addCopy(eventKind, event.Session, e.excerpt)
			s.addChange(func(tx *store.Tx) error { return tx.RewriteEvent(erased) })
		}
	}
	return nil
}

func (s *secretScan) scanEvents(ctx context.Context, view store.View) error {
	for event, err := range view.EveryEvent(ctx) {
		if err != nil {
			return err
		}
		s.scanText(eventKind, event.Session, event.Text)
	}
	return nil
}
