-- The record of a long file has an empty content, and its text is these pieces end to end.
-- SQLite writes a row whole, so an append to a file would otherwise write all of it again.
CREATE TABLE file_pieces (
    record   INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    position INTEGER NOT NULL,
    body     TEXT NOT NULL,
    PRIMARY KEY (record, position)
) STRICT;

-- A file without its stamp is read again, so that today's rules for secrets apply to what is indexed already.
-- One in which a text was redacted is spared, since reading it would bring that text back.
UPDATE files SET modified = 0
WHERE (SELECT instr(title || properties || content, '[REDACTED]') FROM records WHERE id = record) = 0;
