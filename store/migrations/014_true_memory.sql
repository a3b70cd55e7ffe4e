-- The records whose terms lack the word forms of this format: those after `done`, up to `last`. The row goes once they
-- have been indexed again.
CREATE TABLE reindexing (done INTEGER NOT NULL, last INTEGER NOT NULL) STRICT;
INSERT INTO reindexing SELECT 0, max(id) FROM records HAVING count(*) > 0;

-- Every read of a record asks for its successor.
CREATE INDEX links_to_successor ON links (source) WHERE type = 'superseded_by' AND deleted_at IS NULL;

-- The latest sessions and runs that were given a note, or that wrote it. revision and standing are the note as the
-- reader last heard of it. A row outlives an erased note, so that its reader can be told. Record zero stands for the
-- recall at a session's start. step is a digest of the path of the run's step.
CREATE TABLE readers (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    record   INTEGER NOT NULL,
    session  TEXT NOT NULL,
    run      TEXT NOT NULL,
    step     INTEGER NOT NULL,
    at       INTEGER NOT NULL,
    wrote    INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    standing INTEGER NOT NULL,
    UNIQUE (record, session, run, step)
) STRICT;
CREATE INDEX readers_by_name ON readers (session, run);

-- When any agent last read a note.
CREATE TABLE last_reads (record INTEGER PRIMARY KEY REFERENCES records ON DELETE CASCADE, at INTEGER NOT NULL) STRICT;

-- Whether a new session is given its project's memory unasked. There is no row until the operator has answered.
CREATE TABLE opening_recall (accepted INTEGER NOT NULL) STRICT;

-- What the operator chose to keep in a review. other is the second note of a pair, or else zero. The choice holds while
-- the sum of the notes' revisions stays the same.
CREATE TABLE review_keeps (
    record    INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    other     INTEGER NOT NULL,
    reason    TEXT NOT NULL,
    revisions INTEGER NOT NULL,
    at        INTEGER NOT NULL,
    PRIMARY KEY (record, other, reason)
) STRICT, WITHOUT ROWID;

-- What a Markdown file said of a note when it was last imported or exported. place, topic and project are digests.
CREATE TABLE note_files (
    record     INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    place      TEXT NOT NULL,
    written_at INTEGER,
    pinned     INTEGER NOT NULL,
    scope      TEXT NOT NULL,
    topic      TEXT NOT NULL,
    project    TEXT NOT NULL,
    PRIMARY KEY (record, place)
) STRICT, WITHOUT ROWID;
