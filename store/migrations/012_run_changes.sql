-- What has become of the changes that a run made to files, and the commits by which they are applied and taken back.
ALTER TABLE runs ADD COLUMN changes TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN changes_ledger TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_with_changes ON runs (changes) WHERE changes != '';

-- The step of a run that last drove a session.
ALTER TABLE sessions ADD COLUMN run TEXT NOT NULL DEFAULT '';
ALTER TABLE sessions ADD COLUMN step TEXT NOT NULL DEFAULT '';
