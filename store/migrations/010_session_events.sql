-- What a session's agent is doing, as its events last told. A session that has reported no event has no activity.
ALTER TABLE sessions ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN activity TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN cause TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN changed_at INTEGER;
ALTER TABLE sessions ADD COLUMN heard_at INTEGER;
-- The boot and the moment in which the process started, which tell it from a later one with the same pid.
ALTER TABLE sessions ADD COLUMN process_start TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN branch TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN lines_added INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN lines_removed INTEGER NOT NULL DEFAULT 0;
CREATE INDEX sessions_watched ON sessions (seen_at) WHERE activity NOT IN ('', 'ended');

-- What happened in each session. A prompt or a summary has its text in a record.
CREATE TABLE session_events (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    session  TEXT NOT NULL,
    key      BLOB NOT NULL, -- the same for an event that arrives twice
    at       INTEGER NOT NULL,
    kind     TEXT NOT NULL,
    record   INTEGER REFERENCES records ON DELETE SET NULL,
    subagent INTEGER NOT NULL,
    failed   INTEGER NOT NULL,
    call     TEXT NOT NULL, -- the agent's id of a tool call, which its result shares
    tool     TEXT NOT NULL,
    text     TEXT NOT NULL,
    UNIQUE (session, key)
) STRICT;
CREATE INDEX session_events_in_order ON session_events (session, at);
CREATE INDEX session_events_of_record ON session_events (record) WHERE record IS NOT NULL;
