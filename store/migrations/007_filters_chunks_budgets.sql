-- What was redacted, as keyed digests, by which later writes are filtered. key is the id of the integrity key.
CREATE TABLE redacted_texts (
    sum    BLOB PRIMARY KEY,
    key    BLOB NOT NULL,
    length INTEGER NOT NULL,
    hint   INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- A long payload has an empty body, and is its chunks end to end. Payloads that quote the same document share them.
CREATE TABLE chunks (
    id     INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    body   TEXT NOT NULL
) STRICT;
CREATE TABLE payload_chunks (
    payload  INTEGER NOT NULL,
    position INTEGER NOT NULL,
    chunk    INTEGER NOT NULL,
    PRIMARY KEY (payload, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX payload_chunks_by_chunk ON payload_chunks (chunk);

-- A chunk goes with the last payload that has it.
CREATE TRIGGER release_chunks AFTER DELETE ON payloads WHEN old.body = '' BEGIN
    DELETE FROM payload_chunks WHERE payload = old.id;
END;
CREATE TRIGGER drop_unused_chunk AFTER DELETE ON payload_chunks
WHEN NOT EXISTS (SELECT 1 FROM payload_chunks WHERE chunk = old.chunk) BEGIN
    DELETE FROM chunks WHERE id = old.chunk;
END;

-- How many items of maps, and branches, failed without failing the run.
ALTER TABLE runs ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;
-- In a run that completed, those are the steps that failed, less those inside a map or a subgraph that failed too.
WITH failed AS MATERIALIZED (
    SELECT e.run, e.step FROM runs r JOIN entries e ON e.run = r.number
    WHERE r.status = 'completed' AND e.kind = 'finish' AND iif(json_valid(e.facts), e.facts ->> 'code', NULL) IS NOT NULL
), holders AS MATERIALIZED (
    SELECT run, step FROM failed INTERSECT SELECT run, step FROM entries WHERE kind = 'nest'
), counts AS (
    SELECT run, count(*) AS failures FROM failed f
    WHERE NOT EXISTS (
        SELECT 1 FROM holders h
        WHERE h.run = f.run AND substr(f.step, 1, length(h.step) + 1) IN (h.step || '[', h.step || '/'))
    GROUP BY run
)
UPDATE runs SET failures = counts.failures FROM counts WHERE counts.run = runs.number;

-- What each run has used of the budgets of their owner, which is that run or one that started it.
CREATE TABLE spending (
    owner     TEXT NOT NULL,
    run       TEXT NOT NULL,
    nodes     INTEGER NOT NULL,
    llm_calls INTEGER NOT NULL,
    tokens    INTEGER NOT NULL,
    cost      REAL NOT NULL,
    PRIMARY KEY (owner, run)
) STRICT, WITHOUT ROWID;
