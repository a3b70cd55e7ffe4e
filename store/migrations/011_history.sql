-- The session whose work this one was started to continue.
ALTER TABLE sessions ADD COLUMN continues TEXT NOT NULL DEFAULT '';
CREATE INDEX sessions_continuing ON sessions (continues) WHERE continues != '';

-- An event that no hook reported was read from a transcript. One that came both ways has the transcript's key as its twin.
ALTER TABLE session_events ADD COLUMN reported INTEGER NOT NULL DEFAULT 1;
ALTER TABLE session_events ADD COLUMN twin BLOB;
CREATE INDEX session_events_transcribed_prompts ON session_events (session, at)
WHERE kind = 'prompt' AND NOT reported AND record IS NULL;

-- The agents' folders whose transcripts the operator has agreed to have followed.
CREATE TABLE history_folders (path TEXT NOT NULL, agent TEXT NOT NULL, PRIMARY KEY (path, agent)) STRICT, WITHOUT ROWID;

-- How far each transcript has been read. The key is a digest of its path, and the stamp one of its size and its time.
CREATE TABLE transcripts (
    key      INTEGER PRIMARY KEY,
    stamp    INTEGER NOT NULL,
    modified INTEGER NOT NULL,
    agent    TEXT NOT NULL,
    lines    INTEGER NOT NULL,
    skipped  INTEGER NOT NULL,
    entries  INTEGER NOT NULL,
    cursor   TEXT NOT NULL
) STRICT;

-- What was pruned is not imported again.
CREATE TABLE history_cutoffs (project TEXT PRIMARY KEY, before INTEGER NOT NULL) STRICT, WITHOUT ROWID;

-- The agents' files that a redaction could not rewrite yet, because they were in use, with the digests of its texts.
CREATE TABLE unredacted_files (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    agent   TEXT NOT NULL,
    folder  TEXT NOT NULL,
    path    TEXT NOT NULL,
    key     BLOB NOT NULL,
    digests BLOB NOT NULL,
    UNIQUE (path, digests)
) STRICT;

-- What each reply of an agent's model used. A total has no tokens, and the cost of all of the session's use of that model.
CREATE TABLE usage (
    id          INTEGER PRIMARY KEY,
    key         BLOB NOT NULL UNIQUE,
    session     TEXT NOT NULL,
    at          INTEGER NOT NULL,
    model       TEXT NOT NULL,
    input       INTEGER NOT NULL,
    output      INTEGER NOT NULL,
    cache_read  INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost        REAL NOT NULL,
    is_total    INTEGER NOT NULL
) STRICT;
CREATE INDEX usage_of_session ON usage (session, is_total, model);

-- The index of the events' words. A segment covers a range of events, and is only ever rebuilt whole.
CREATE TABLE event_segments (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    first     INTEGER NOT NULL UNIQUE,
    last      INTEGER NOT NULL,
    size      INTEGER NOT NULL,
    stale     INTEGER NOT NULL,
    directory BLOB NOT NULL
) STRICT;
CREATE TABLE event_postings (
    segment INTEGER NOT NULL,
    term    TEXT NOT NULL,
    list    BLOB NOT NULL,
    PRIMARY KEY (segment, term)
) STRICT, WITHOUT ROWID;

-- A segment is built outside the writer. This count shows whether any event changed meanwhile.
CREATE TABLE event_changes (count INTEGER NOT NULL) STRICT;
INSERT INTO event_changes VALUES (0);

CREATE TRIGGER event_changed AFTER UPDATE OF session, record, failed, tool, text ON session_events BEGIN
    UPDATE event_segments SET stale = 1 WHERE old.id BETWEEN first AND last AND NOT stale;
    UPDATE event_changes SET count = count + 1;
END;
CREATE TRIGGER event_deleted AFTER DELETE ON session_events BEGIN
    UPDATE event_segments SET stale = 1 WHERE old.id BETWEEN first AND last AND NOT stale;
    UPDATE event_changes SET count = count + 1;
END;
CREATE TRIGGER text_of_event_changed AFTER UPDATE OF content ON records
WHEN old.kind IN ('prompt', 'summary') AND old.content != new.content BEGIN
    UPDATE session_events SET record = record WHERE record = old.id;
END;
