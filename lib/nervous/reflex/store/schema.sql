-- Format 3 of nervous.db. Times are epoch seconds unless a name says otherwise.

-- The hash chain. A snapshot's body is kept apart, so that it can be redacted without breaking the chain.
CREATE TABLE audit (
    seq INTEGER PRIMARY KEY, time TEXT NOT NULL, daemon TEXT, kind TEXT NOT NULL, incident INTEGER,
    data TEXT NOT NULL, hash TEXT NOT NULL
);
CREATE INDEX audit_by_incident ON audit (incident) WHERE incident IS NOT NULL;
CREATE INDEX audit_by_daemon ON audit (daemon);
CREATE TABLE snapshots (seq INTEGER PRIMARY KEY, body TEXT NOT NULL);

-- One summary row for each incident, derived from the audit log.
CREATE TABLE incidents (
    id INTEGER PRIMARY KEY, daemon TEXT NOT NULL, state TEXT NOT NULL, opened_at REAL NOT NULL,
    evidence TEXT NOT NULL, requested INTEGER NOT NULL, closed_at REAL, outcome TEXT, action TEXT, acted_at REAL,
    cause TEXT, fingerprint TEXT, message TEXT, snapshot_seq INTEGER, review TEXT, review_note TEXT
);
CREATE INDEX incidents_by_daemon ON incidents (daemon);
CREATE INDEX incidents_by_fingerprint ON incidents (fingerprint);

-- Written by the corpus and read by the reflex, which imports nothing from it.
CREATE TABLE known_hangs (fingerprint TEXT PRIMARY KEY, lesson_id TEXT NOT NULL, lesson TEXT NOT NULL);

-- The last cycle.
CREATE TABLE supervisor (id INTEGER PRIMARY KEY CHECK (id = 1), pulse TEXT NOT NULL, memory TEXT NOT NULL);
CREATE TABLE policies (id INTEGER PRIMARY KEY, body TEXT NOT NULL UNIQUE);
CREATE TABLE daemons (name TEXT PRIMARY KEY, position INTEGER, policy INTEGER NOT NULL, memory TEXT NOT NULL);
CREATE TABLE sensors (daemon TEXT PRIMARY KEY, saved TEXT NOT NULL);

-- Arming, pauses and requests. controls.py adds the table `stops` when it is first needed.
CREATE TABLE controls (
    daemon TEXT PRIMARY KEY, armed_digest TEXT, ever_armed INTEGER NOT NULL DEFAULT 0, paused_until REAL
);
CREATE TABLE requests (id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, daemon TEXT NOT NULL, made_at REAL NOT NULL);

-- Unfinished restarts and undelivered pages, which the next supervisor takes over.
CREATE TABLE restarts (daemon TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE pages (seq INTEGER PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE deliveries (seq INTEGER NOT NULL, pager TEXT NOT NULL, PRIMARY KEY (seq, pager));
CREATE TABLE page_groups (id INTEGER PRIMARY KEY CHECK (id = 1), saved TEXT NOT NULL);

-- Readings. The open segment is one row a cycle; sealing it packs those rows into one block a daemon.
CREATE TABLE segments (id INTEGER PRIMARY KEY, first_at REAL NOT NULL, last_at REAL, timeline BLOB);
CREATE TABLE cycles (
    id INTEGER PRIMARY KEY, at_ms INTEGER NOT NULL, elapsed_ms INTEGER NOT NULL, period_ms INTEGER NOT NULL,
    weight INTEGER NOT NULL, changes TEXT NOT NULL
);
CREATE TABLE blocks (
    segment INTEGER NOT NULL, daemon TEXT NOT NULL, policy INTEGER NOT NULL, memory TEXT NOT NULL,
    summary TEXT, changes BLOB, PRIMARY KEY (daemon, segment)
);
CREATE INDEX blocks_by_segment ON blocks (segment);
