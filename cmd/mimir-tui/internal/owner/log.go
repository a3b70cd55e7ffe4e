package owner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"gopkg.in/natefinch/lumberjack.v2"
)

// logFile is the log. A redaction holds mu while it rewrites the files, so that no line is written meanwhile.
type logFile struct {
	mu   sync.Mutex
	file lumberjack.Logger
}

func newLogFile(path string) *logFile {
	return &logFile{file: lumberjack.Logger{Filename: path, MaxSize: 5, MaxBackups: 1}}
}

func (l *logFile) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file.Write(line)
}

func (l *logFile) Close() error { return l.file.Close() }

// RewriteLogs implements engine.Host.
func (o *Owner) RewriteLogs(rewrite func(name, text string) string) error {
	o.logFile.mu.Lock()
	defer o.logFile.mu.Unlock()
	files, err := os.ReadDir(o.folder.Settings.DataDir)
	err = errors.Join(err, o.logFile.Close()) // the next line opens it again
	for _, file := range files {
		name := file.Name()
		if isLogFile(name) {
			err = errors.Join(err, rewriteFile(o.folder.path(name), func(text string) string { return rewrite(name, text) }))
		}
	}
	return err
}

func isLogFile(name string) bool {
	isRotated := strings.HasPrefix(name, "mimir-") && filepath.Ext(name) == ".log"
	return isRotated || name == LogFile || name == StderrFile
}

// rewriteFile writes in place, since another process may have the file open.
func rewriteFile(path string, rewrite func(string) string) error {
	before, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	after := rewrite(string(before))
	if after == string(before) {
		return nil
	}
	return os.WriteFile(path, []byte(after), 0o600)
}
