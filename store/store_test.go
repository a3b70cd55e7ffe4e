package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func openStore(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func mustWrite(t *testing.T, s *Store, apply func(*Tx) error) {
	t.Helper()
	if err := s.Write(t.Context(), apply); err != nil {
		t.Fatal(err)
	}
}

func createRun(tx *Tx, id string) (int64, error) {
	run := Run{ID: id, Graph: "g", CreatedAt: time.Now(), Tag: Tag{1}, Progress: Progress{Status: RunRunning}}
	return tx.CreateRun(run, Spec{Version: "v1", JSON: "{}"}, NewText([]byte("{}")))
}

func TestAFailedWriteLeavesItsBatchAlone(t *testing.T) {
	s := openStore(t, t.TempDir())
	var writers sync.WaitGroup
	for i := range 60 {
		writers.Go(func() {
			err := s.Write(t.Context(), func(tx *Tx) error {
				_, err := createRun(tx, fmt.Sprint("run-", i))
				switch i % 3 {
				case 1:
					return errors.New("refused")
				case 2:
					panic("bug")
				}
				return err
			})
			if (err == nil) != (i%3 == 0) {
				t.Errorf("write %d: %v", i, err)
			}
		})
	}
	writers.Wait()
	if count, err := s.CountRuns(t.Context(), ""); count != 20 {
		t.Errorf("%d runs are stored, want 20 (%v)", count, err)
	}
}

func TestAWriteThatFailsAloneLeavesNothing(t *testing.T) {
	s := openStore(t, t.TempDir())
	refusal := errors.New("refused")
	err := s.Write(t.Context(), func(tx *Tx) error {
		_, err := createRun(tx, "run-1")
		return cmp.Or(err, refusal)
	})
	if !errors.Is(err, refusal) {
		t.Errorf("got the error %v, want %v", err, refusal)
	}
	if count, err := s.CountRuns(t.Context(), ""); count != 0 {
		t.Errorf("got %d runs (%v), want 0", count, err)
	}
	if fault := s.WriteFault(); fault != nil {
		t.Errorf("got the write fault %v, want none", fault)
	}
	mustWrite(t, s, func(tx *Tx) error {
		_, err := createRun(tx, "run-1")
		return err
	})
}

func TestTheFilesArePrivateAndDurable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd ?#% name")
	s := openStore(t, dir)
	mustWrite(t, s, func(tx *Tx) error {
		pragmas := map[string]string{"journal_mode": "wal", "synchronous": "2", "secure_delete": "1", "foreign_keys": "1"}
		for pragma, want := range pragmas {
			var got string
			if err := tx.scan("PRAGMA "+pragma, nil, &got); got != want {
				t.Errorf("%s is %q, want %q (%v)", pragma, got, want, err)
			}
		}
		_, err := createRun(tx, "run-1")
		return err
	})
	for name, want := range map[string]os.FileMode{"": 0o700, fileName: 0o600, fileName + "-wal": 0o600} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%q: %v, %v; want mode %v", name, info, err, want)
		}
	}
}

func TestAFileFromANewerVersionIsRefusedUntouched(t *testing.T) {
	dir := t.TempDir()
	s := openStore(t, dir)
	mustWrite(t, s, func(tx *Tx) error {
		_, err := tx.exec("PRAGMA user_version = 999")
		return err
	})
	_ = s.Close()
	before, _ := os.ReadFile(filepath.Join(dir, fileName))
	if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v, want a refusal that says newer", err)
	}
	if after, _ := os.ReadFile(filepath.Join(dir, fileName)); !bytes.Equal(before, after) {
		t.Error("the file was changed")
	}
}

func TestAFileThatIsNoDatabaseNamesTheFix(t *testing.T) {
	for _, size := range []int{8000, 1, 0} {
		dir := t.TempDir()
		rubbish := bytes.Repeat([]byte("S"), size)
		_ = os.WriteFile(filepath.Join(dir, fileName), rubbish, 0o600)
		if _, err := Open(t.Context(), dir); err == nil || !strings.Contains(err.Error(), "restore a copy") {
			t.Errorf("%d bytes: got %v, want advice to restore a copy", len(rubbish), err)
		}
		if left, err := os.ReadFile(filepath.Join(dir, fileName)); err != nil || !bytes.Equal(left, rubbish) {
			t.Errorf("%d bytes: the file was changed (%v)", len(rubbish), err)
		}
	}
}

func TestAFirstOpenThatFailsDoesNotStopTheNext(t *testing.T) {
	dir := t.TempDir()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Open(ctx, dir); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	openStore(t, dir)
}

func TestANewStoreTakesNothingFromTheLogOfADeletedOne(t *testing.T) {
	old := openStore(t, t.TempDir())
	dir := t.TempDir()
	mustWrite(t, old, func(tx *Tx) error {
		_, err := createRun(tx, "run-1")
		return err
	})
	if err := copyFile(old.path+"-wal", filepath.Join(dir, fileName+"-wal")); err != nil {
		t.Fatal(err)
	}
	if count, err := openStore(t, dir).CountRuns(t.Context(), ""); count != 0 || err != nil {
		t.Errorf("got %d runs (%v), want 0", count, err)
	}
}

func TestAStoreThatIsEmptiedWhileOpenGivesNoBackup(t *testing.T) {
	s := openStore(t, t.TempDir())
	_ = os.Truncate(s.path, 0)
	if err := s.Backup(t.Context(), t.TempDir()); err == nil || !strings.Contains(err.Error(), "emptied") {
		t.Errorf("got %v, want an error that says emptied", err)
	}
}

func TestShortIDs(t *testing.T) {
	s := openStore(t, t.TempDir())
	mustWrite(t, s, func(tx *Tx) error {
		_, first := createRun(tx, "run-ab12")
		_, second := createRun(tx, "run-ab34")
		return errors.Join(first, second)
	})
	for typed, want := range map[string]error{
		"run-ab12":  nil,
		"ab3":       nil,
		"ab":        ErrAmbiguous,
		"":          ErrNotFound,
		"run-":      ErrNotFound,
		"%":         ErrNotFound,
		"' OR 1 --": ErrNotFound,
	} {
		if _, err := s.Run(t.Context(), typed); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", typed, err, want)
		}
	}
}

func TestARunThatHasEndedCannotAsk(t *testing.T) {
	s := openStore(t, t.TempDir())
	mustWrite(t, s, func(tx *Tx) error {
		run, err := createRun(tx, "run-1")
		return errors.Join(err, tx.AppendEntries(run, nil, Progress{Status: RunCancelled, EndedAt: time.Now()}))
	})
	late := s.Write(t.Context(), func(tx *Tx) error {
		return tx.CreateApproval(ApprovalRow{ID: "approval-2", RunID: "run-1", Step: "other", CreatedAt: time.Now()})
	})
	if !errors.Is(late, ErrNotFound) {
		t.Errorf("an ended run could ask: %v", late)
	}
}

func TestAReadWhileTheFileIsAwayLeavesNothingInItsPlace(t *testing.T) {
	s := openStore(t, t.TempDir())
	away := s.path + ".away"
	if err := os.Rename(s.path, away); err != nil {
		t.Fatal(err)
	}
	if _, err := s.CountRuns(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "put it back") {
		t.Errorf("got the error %v, want the advice to put the file back", err)
	}
	if _, err := os.Stat(s.path); err == nil {
		t.Error("got a new file in its place, want none")
	}
	if err := os.Rename(away, s.path); err != nil {
		t.Fatal(err)
	}
	if _, err := s.CountRuns(t.Context(), ""); err != nil {
		t.Errorf("got %v once the file is back, want no error", err)
	}
}
