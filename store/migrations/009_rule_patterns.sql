-- A rule can now ask or deny, hold for one session or everywhere, and have a pattern for a kind of action.
-- The earlier rules keep their ids, which the history of approvals names, and go on allowing exactly one call.
CREATE TABLE new_rules (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    effect     TEXT NOT NULL DEFAULT 'allow',
    home       TEXT NOT NULL,
    project    TEXT NOT NULL,
    session    TEXT NOT NULL DEFAULT '',
    action     TEXT NOT NULL DEFAULT '',
    pattern    TEXT NOT NULL DEFAULT '',
    guarded    INTEGER NOT NULL DEFAULT 0,
    tool       TEXT NOT NULL,
    subject    TEXT NOT NULL,
    repository TEXT NOT NULL,
    target     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    uses       INTEGER NOT NULL DEFAULT 0,
    used_at    INTEGER,
    UNIQUE (effect, home, session, action, pattern, guarded, tool, subject)
) STRICT;
INSERT INTO sqlite_sequence (name, seq) SELECT 'new_rules', seq FROM sqlite_sequence WHERE name = 'rules';
INSERT INTO new_rules (id, home, project, tool, subject, repository, target, created_at, uses, used_at)
SELECT id, home, project, tool, subject, repository, target, created_at, uses, used_at FROM rules;
DROP TABLE rules;
ALTER TABLE new_rules RENAME TO rules;
