package main

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"mimir/engine/op"
)

// terminal is the console on a pseudo-terminal, with its screen emulated.
type terminal struct {
	*user
	keyboard *os.File
	exited   chan struct{}
	pid      int
	drawn    op.Signal

	mu     sync.Mutex
	screen *vt.Emulator
	output []byte
	// seenAt is when awaited was first written, at which response is typed.
	awaited, response string
	seenAt            time.Time
}

// keyStep is a key to press, and the text that it should bring up.
type keyStep struct{ key, shown string }

// console starts the console, and waits for its first frame.
func (u *user) console(width, height uint16, flags ...string) *terminal {
	u.Helper()
	t := u.launch(width, height, flags...)
	t.waitFor("1 Runs")
	return t
}

// launch starts the console, and does not wait.
func (u *user) launch(width, height uint16, flags ...string) *terminal {
	u.Helper()
	return u.attach(u.command(flags...), width, height)
}

// attach starts a command on a terminal of its own.
func (u *user) attach(command *exec.Cmd, width, height uint16) *terminal {
	u.Helper()
	keyboard, err := pty.StartWithSize(command, &pty.Winsize{Cols: width, Rows: height})
	if err != nil {
		u.Fatal(err)
	}
	t := &terminal{
		user:     u,
		keyboard: keyboard,
		pid:      command.Process.Pid,
		exited:   make(chan struct{}),
		screen:   vt.NewEmulator(int(width), int(height)),
	}
	go func() {
		defer close(t.exited)
		_, _ = io.Copy(t, keyboard)
		_ = command.Wait()
	}()
	u.Cleanup(func() {
		if u.Failed() {
			u.Log("\n" + t.text())
		}
		_ = command.Process.Kill()
		receive(u, "the console exits", t.exited)
		_ = keyboard.Close()
	})
	return t
}

// Write takes what the console writes, and draws it on the emulated screen.
func (t *terminal) Write(output []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	defer t.drawn.Notify()
	t.output = append(t.output, output...)
	if t.awaited != "" && t.seenAt.IsZero() && bytes.Contains(t.output, []byte(t.awaited)) {
		t.seenAt = time.Now()
		_, _ = t.keyboard.WriteString(t.response)
	}
	return t.screen.Write(output)
}

// typeWhenDrawn types keys at the very moment that some text is written.
func (t *terminal) typeWhenDrawn(text, keys string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.awaited = text
	t.response = keys
}

// written returns all that the console has written, with its escape sequences.
func (t *terminal) written() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.output)
}

// bells counts the rings of the bell. Each operating system command, such as the title, also ends in that character.
func (t *terminal) bells() int {
	written := t.written()
	return strings.Count(written, "\a") - strings.Count(written, "\x1b]")
}

// text returns what is on the screen.
func (t *terminal) text() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.String()
}

// shows reports whether each part is on the screen now.
func (t *terminal) shows(parts ...string) bool {
	screen := t.text()
	for _, part := range parts {
		if !strings.Contains(screen, part) {
			return false
		}
	}
	return true
}

// waitFor waits until each part is on the screen.
func (t *terminal) waitFor(parts ...string) {
	t.Helper()
	t.eventually("the screen shows "+strings.Join(parts, " and "), func() bool { return t.shows(parts...) })
}

// press types keys, and waits for what they should bring up.
func (t *terminal) press(keys string, outcome ...string) {
	t.Helper()
	_, _ = t.keyboard.WriteString(keys)
	t.waitFor(outcome...)
}

// pressUntil presses a key, and again for as long as the console refuses it because its item has only just appeared.
func (t *terminal) pressUntil(key string, outcome ...string) {
	t.Helper()
	var pressed time.Time
	t.eventually("the screen shows "+strings.Join(outcome, " and "), func() bool {
		if !pressed.IsZero() && t.shows(outcome...) {
			return true
		}
		if pressed.IsZero() || t.shows("press again") && time.Since(pressed) > 600*time.Millisecond {
			_, _ = t.keyboard.WriteString(key)
			pressed = time.Now()
		}
		return false
	})
}

func (t *terminal) resize(width, height int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.screen.Resize(width, height)
	_ = pty.Setsize(t.keyboard, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}) //nolint:gosec // they are small
}

// click presses the left button on the first cell of some text.
func (t *terminal) click(text string, outcome ...string) {
	t.Helper()
	t.waitFor(text)
	above, _, _ := strings.Cut(t.text(), text)
	lines := strings.Split(above, "\n")
	t.press(fmt.Sprintf("\x1b[<0;%d;%dM", ansi.StringWidth(lines[len(lines)-1])+1, len(lines)), outcome...)
}

// clipboard returns the text that was last copied. A long text arrives in parts.
func (t *terminal) clipboard() string {
	t.Helper()
	var sent [][]string
	t.eventually("each copy has arrived whole", func() bool {
		written := t.written()
		sent = regexp.MustCompile(`\x1b]52;c;([^\a]*)\a`).FindAllStringSubmatch(written, -1)
		return len(sent) == strings.Count(written, "\x1b]52;")
	})
	if len(sent) == 0 {
		return ""
	}
	text, _ := base64.StdEncoding.DecodeString(sent[len(sent)-1][1])
	return string(text)
}

func (t *terminal) awaitExit() {
	t.Helper()
	receive(t.user, "the console exits", t.exited)
}
