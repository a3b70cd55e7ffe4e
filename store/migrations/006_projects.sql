-- Plain folders are listed in repositories too. file_id tells a folder from another at its path, and stamp says
-- when to look at its history again. A row with no stamp is from an earlier format.
ALTER TABLE repositories ADD COLUMN file_id TEXT NOT NULL DEFAULT '';
ALTER TABLE repositories ADD COLUMN stamp TEXT NOT NULL DEFAULT '';

-- The first commits of a project's repositories, by which any clone finds the project.
CREATE TABLE root_commits (hash TEXT NOT NULL, project TEXT NOT NULL, PRIMARY KEY (hash, project)) STRICT, WITHOUT ROWID;

-- A plain folder used to get the project of its name. Each that had a session there keeps that project.
WITH used AS (
    SELECT DISTINCT directory, project, substr(directory, length(rtrim(directory, replace(directory, '/', ''))) + 1) AS name
    FROM sessions WHERE project != '' AND directory GLOB '/?*'
)
INSERT OR IGNORE INTO repositories (path, remote, project)
SELECT directory, '', project FROM used
WHERE name = project
   OR project = (SELECT project FROM project_names WHERE key = replace(replace(lower(name), '_', '-'), ' ', '-'));

-- A rule is bound to the repository that was at its home, and to the file that its path led to.
ALTER TABLE rules ADD COLUMN repository TEXT NOT NULL DEFAULT '';
ALTER TABLE rules ADD COLUMN target TEXT NOT NULL DEFAULT '';

CREATE INDEX undo_of_subject ON undo (subject, kind);

-- The ids that an unfinished import has set aside for its notes: the free ones above after_id.
CREATE TABLE reserved_ids (after_id INTEGER NOT NULL) STRICT;
