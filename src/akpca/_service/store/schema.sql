-- Format 1. A released format changes only by a migration: see docs/contributing.md.
-- Times named "arrived", "written" or "time" are seconds since 1970 by the service's clock. Those
-- named "earliest" and "latest" are nanoseconds by the clock on the plant's wall.

-- All that can change a monitor, in order. Scoring it again gives the same results.
CREATE TABLE journal (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    asset TEXT NOT NULL,
    kind TEXT NOT NULL,
    source TEXT NOT NULL,
    arrived REAL NOT NULL,
    n_rows INTEGER NOT NULL,
    n_new INTEGER NOT NULL,
    n_repeated INTEGER NOT NULL,
    earliest INTEGER,
    latest INTEGER,
    body TEXT NOT NULL
);
CREATE INDEX journal_by_asset ON journal (asset, seq);

-- Each monitor after the journal's entry `seq`. `model` is a model file.
CREATE TABLE states (
    asset TEXT PRIMARY KEY,
    seq INTEGER NOT NULL,
    gist TEXT NOT NULL,
    profile TEXT NOT NULL,
    memo TEXT NOT NULL,
    model BLOB NOT NULL
);

-- What the charts draw: chunks of rows, each in full (level 0) and thinned.
CREATE TABLE curves (
    asset TEXT NOT NULL,
    level INTEGER NOT NULL,
    chunk INTEGER NOT NULL,
    earliest INTEGER NOT NULL,
    latest INTEGER NOT NULL,
    n_rows INTEGER NOT NULL,
    written REAL NOT NULL,
    names TEXT NOT NULL,
    points BLOB NOT NULL,
    PRIMARY KEY (asset, level, chunk)
);

CREATE TABLE events (
    number INTEGER PRIMARY KEY,
    asset TEXT NOT NULL,
    id INTEGER NOT NULL,
    acknowledged INTEGER NOT NULL DEFAULT 0,
    mark TEXT,
    note TEXT NOT NULL DEFAULT '',
    record TEXT NOT NULL,
    UNIQUE (asset, id)
);

CREATE TABLE answers (
    number INTEGER PRIMARY KEY,
    asset TEXT NOT NULL,
    event INTEGER,
    time REAL NOT NULL,
    action TEXT NOT NULL,
    words TEXT NOT NULL,
    note TEXT NOT NULL
);
CREATE INDEX answers_by_asset ON answers (asset, number);

-- Messages that some receiver lacks. One that a snooze holds back has the step that it tells of.
CREATE TABLE outbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    asset TEXT NOT NULL,
    key TEXT NOT NULL,
    held_step TEXT,
    message TEXT NOT NULL
);

-- Small facts as JSON, such as the cursors of the sources. `facts.py` lists the topics.
CREATE TABLE facts (
    topic TEXT NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (topic, key)
) WITHOUT ROWID;
