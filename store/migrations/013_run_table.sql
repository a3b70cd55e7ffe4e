-- What the table of runs shows and sorts by: the model of a run's latest call, and what the run has cost.
ALTER TABLE runs ADD COLUMN model TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN cost REAL NOT NULL DEFAULT 0;
UPDATE runs SET
    model = coalesce((
        SELECT facts ->> 'model' FROM entries WHERE run = runs.number AND instr(facts, '"model":') AND json_valid(facts)
        ORDER BY seq DESC LIMIT 1), ''),
    cost = (
        SELECT total(facts ->> 'cost') FROM entries WHERE run = runs.number AND instr(facts, '"cost":')
        AND iif(json_valid(facts), facts ->> 'reused' IS NULL, false))
WHERE prompt_tokens + completion_tokens > 0;
CREATE INDEX runs_by_parent ON runs (parent) WHERE parent != '';

-- The payload that has a spec as its author wrote it, with its comments.
ALTER TABLE specs ADD COLUMN source INTEGER;
