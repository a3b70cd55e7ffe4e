package session

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"mimir/engine/internal/session/tmux"
)

const (
	// echoTime is how long an agent may take to show what was typed.
	echoTime = 5 * time.Second
	echoPoll = 50 * time.Millisecond
)

// Most agents do not report what has their keyboard, so two test pastes find that out. No menu has these signs as keys.
const (
	// fieldTest shows on two lines in a field for text. A menu ignores it, or shows it on the one line of its search.
	fieldTest = "⟦⟦\n⟧⟧"
	// promptTest goes into the field once that is cleared, to show what surrounds it there.
	promptTest = "⟦⟧"
)

// pastePlaceholder stands for a paste in an input box that has too few lines to show it.
const pastePlaceholder = `\[Pasted text[^\]\n]*\]`

var (
	fieldTestInField = regexp.MustCompile(`⟦⟦[^\n⟦⟧]*\n[^\n⟦⟧]*⟧⟧|` + pastePlaceholder)
	testSign         = regexp.MustCompile(`[⟦⟧]|` + pastePlaceholder)
)

// inputBox is where an agent's terminal takes a prompt.
type inputBox struct {
	pane        tmux.Pane
	promptSigns string
	// test is the test paste that the box may hold, if any.
	test string
	// wanted matches the test where it should be, and wasTestShown says that the screen has shown it there.
	wanted       *regexp.Regexp
	wasTestShown bool
	// earlierScreen is from before that paste. Its conversation may show the same signs.
	earlierScreen string
}

// checkTakesText fails unless a field for text has the keyboard, so that the keys which clear it can do nothing else.
// It leaves fieldTest in that field.
func (box *inputBox) checkTakesText(ctx context.Context) error {
	if err := box.pasteTest(ctx, fieldTest, fieldTestInField); err != nil || box.wasTestShown {
		return err
	}
	return errors.New("its input box does not take text, as when a menu is open; go there and close the menu")
}

// checkIsEmptyPrompt fails unless the cleared field is the input box, is empty, and would send a prompt. It leaves
// promptTest there.
func (box *inputBox) checkIsEmptyPrompt(ctx context.Context) error {
	if err := box.awaitTestGone(ctx); err != nil {
		return err
	}
	if err := box.pasteTest(ctx, promptTest, inputBoxWith(box.promptSigns, promptTest)); err != nil || box.wasTestShown {
		return err
	}
	return errors.New("it shows no empty input box for a prompt, as in shell mode, in a dialog or with a long draft; " +
		"go there and press Escape, or clear the draft")
}

// inputBoxWith matches an input box that starts with one of an agent's prompt signs, and whose only line matches a
// pattern.
func inputBoxWith(promptSigns, pattern string) *regexp.Regexp {
	const (
		// lineEnd allows for the box's right side, and for a sidebar beyond that.
		lineEnd = `(?:[ │]*| {8}.*)`
		// frame is the line above or below the text: a rule, or padding.
		frame = `(?: *[─▄▀╭╰].*|[ │┃]*` + lineEnd + `)`
	)
	lineStart := ` *`
	if promptSigns != "" {
		lineStart = `[ │]*[` + regexp.QuoteMeta(promptSigns) + `]\p{Zs}{1,2}`
	}
	lines := []string{frame, lineStart + pattern + lineEnd, frame}
	return regexp.MustCompile(`(?m)^` + strings.Join(lines, `\n`) + `$`)
}

// replaceTest puts a text in the place of promptTest. It deletes with backspace, so that ctrl+y still has the draft.
func (box *inputBox) replaceTest(ctx context.Context, text string) error {
	if err := box.pane.Press(ctx, "BSpace", "BSpace"); err != nil {
		return err
	}
	if err := box.awaitTestGone(ctx); err != nil {
		return err
	}
	return box.pane.Paste(ctx, text)
}

// pasteTest pastes a test, and sets wasTestShown to whether the screen comes to show it in the wanted way.
func (box *inputBox) pasteTest(ctx context.Context, test string, wanted *regexp.Regexp) (err error) {
	if box.earlierScreen, err = box.pane.Screen(ctx); err != nil {
		return err
	}
	box.test = test
	box.wanted = wanted
	if err := box.pane.Paste(ctx, test); err != nil {
		return err
	}
	box.wasTestShown, err = box.await(ctx, func(screen string) bool { return box.showsMore(wanted, screen) })
	return err
}

func (box *inputBox) awaitTestGone(ctx context.Context) error {
	isGone, err := box.await(ctx, func(screen string) bool { return !box.showsMore(box.wanted, screen) })
	if err != nil {
		return err
	}
	if !isGone {
		return errors.New("its input box could not be cleared; type the message in its own window")
	}
	box.test = ""
	box.wasTestShown = false
	return nil
}

// takeBackTest deletes what the screen shows of a test paste, and reports whether nothing is left of it. A test that
// was shown and has vanished by itself is behind a dialog. The only key is backspace, which answers no dialog.
func (box *inputBox) takeBackTest(ctx context.Context) (isGone bool) {
	if box.test == "" {
		return true
	}
	for deleted := 0; ; deleted++ {
		time.Sleep(keyPause)
		screen, err := box.pane.Screen(ctx)
		if err != nil {
			return !box.wasTestShown
		}
		if !box.showsMore(testSign, screen) {
			return deleted > 0 || !box.wasTestShown
		}
		if deleted == utf8.RuneCountInString(box.test) {
			return false
		}
		if err := box.pane.Press(ctx, "BSpace"); err != nil {
			return false
		}
	}
}

// showsMore reports whether a screen has more matches of a pattern than there were before the test paste.
func (box *inputBox) showsMore(pattern *regexp.Regexp, screen string) bool {
	return len(pattern.FindAllString(screen, -1)) > len(pattern.FindAllString(box.earlierScreen, -1))
}

// await reports whether the screen meets a condition within echoTime.
func (box *inputBox) await(ctx context.Context, holds func(screen string) bool) (bool, error) {
	for deadline := time.Now().Add(echoTime); time.Now().Before(deadline); time.Sleep(echoPoll) {
		screen, err := box.pane.Screen(ctx)
		if err != nil {
			return false, err
		}
		if holds(screen) {
			return true, nil
		}
	}
	return false, nil
}
