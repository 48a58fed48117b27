-- From format 2 to format 3: an event's project is part of its identity. A global event's project is ''.

CREATE TABLE events_with_project (
    pod INTEGER NOT NULL REFERENCES pods ON DELETE CASCADE,
    position INTEGER NOT NULL,
    key TEXT NOT NULL,
    signal_type TEXT NOT NULL,
    value REAL NOT NULL,
    certainty REAL NOT NULL,
    gloss TEXT NOT NULL,
    validation_type TEXT NOT NULL,
    meta TEXT NOT NULL,
    source_id TEXT,
    source_type TEXT,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    saved_value REAL NOT NULL,
    last_correction TEXT,
    evidence_count INTEGER NOT NULL,
    correction TEXT,
    project TEXT NOT NULL DEFAULT '' COLLATE NOCASE,
    UNIQUE (pod, position),
    UNIQUE (pod, key, signal_type, project)
);
INSERT INTO events_with_project SELECT *, project_in(meta) FROM events;
DROP TABLE events;
ALTER TABLE events_with_project RENAME TO events;

CREATE TABLE asked_with_project (
    pod INTEGER NOT NULL REFERENCES pods ON DELETE CASCADE,
    key TEXT NOT NULL,
    signal_type TEXT NOT NULL,
    at TEXT NOT NULL,
    project TEXT NOT NULL DEFAULT '' COLLATE NOCASE,
    PRIMARY KEY (pod, key, signal_type, project)
) WITHOUT ROWID;
INSERT INTO asked_with_project SELECT *, '' FROM asked;
DROP TABLE asked;
ALTER TABLE asked_with_project RENAME TO asked;

ALTER TABLE changes ADD COLUMN project TEXT NOT NULL DEFAULT '' COLLATE NOCASE;
ALTER TABLE observations ADD COLUMN project TEXT NOT NULL DEFAULT '' COLLATE NOCASE;
ALTER TABLE resources ADD COLUMN project TEXT NOT NULL DEFAULT '' COLLATE NOCASE;
ALTER TABLE links ADD COLUMN source_project TEXT NOT NULL DEFAULT '' COLLATE NOCASE;
ALTER TABLE links ADD COLUMN target_project TEXT NOT NULL DEFAULT '' COLLATE NOCASE;

-- Until now a key and a signal type named one event.
UPDATE asked SET project = events.project FROM events
    WHERE (events.pod, events.key, events.signal_type) = (asked.pod, asked.key, asked.signal_type)
        AND events.project != '';
UPDATE changes SET project = events.project FROM events
    WHERE (events.pod, events.key, events.signal_type) = (changes.pod, changes.key, changes.signal_type)
        AND events.project != '';
UPDATE observations SET project = events.project FROM events
    WHERE (events.pod, events.key, events.signal_type) = (observations.pod, observations.key, event_signal_type)
        AND events.project != '';
UPDATE resources SET project = events.project FROM events
    WHERE (events.pod, events.key, events.signal_type) = (resources.pod, resources.key, resources.signal_type)
        AND events.project != '';
UPDATE links SET source_project = project FROM events
    WHERE (events.pod, key, signal_type) = (links.pod, source_key, source_signal_type) AND project != '';
UPDATE links SET target_project = project FROM events
    WHERE (events.pod, key, signal_type) = (links.pod, target_key, target_signal_type) AND project != '';

-- Each note that an import has read, so that the next import of its file can tell what was edited there, and what was
-- deleted here. `key` is null once the event is deleted, and only digests of its text stay.
CREATE TABLE imports (
    id INTEGER PRIMARY KEY,
    pod INTEGER NOT NULL REFERENCES pods ON DELETE CASCADE,
    file TEXT NOT NULL,
    note_digest TEXT NOT NULL,
    gloss_digest TEXT NOT NULL,
    key TEXT,
    signal_type TEXT NOT NULL,
    project TEXT NOT NULL DEFAULT '' COLLATE NOCASE
);
CREATE INDEX imports_of_file ON imports (pod, file, note_digest);
CREATE INDEX imports_of_event ON imports (pod, key);

-- Format 3 has other terms and vectors, so the first server to open the file builds the index again.
DELETE FROM postings;
DELETE FROM entries;
INSERT OR REPLACE INTO settings SELECT 'index_is_stale', 'true' WHERE EXISTS (SELECT 1 FROM pods);
