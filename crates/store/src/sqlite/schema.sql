CREATE TABLE meta (
    name TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

CREATE TABLE records (
    key TEXT PRIMARY KEY,
    version BLOB NOT NULL,
    checksum BIGINT NOT NULL,
    value BLOB NOT NULL
);

-- A batch has either an object or a body. The body comes last, so that reading the rest skips it.
-- Ids are never reused, so a reader of a dropped log cannot be handed another log's batch.
CREATE TABLE batches (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    log TEXT NOT NULL,
    segment TEXT NOT NULL,
    first_row BIGINT NOT NULL,
    end_row BIGINT NOT NULL,
    length BIGINT NOT NULL,
    checksum BIGINT NOT NULL,
    object TEXT,
    body BLOB,
    UNIQUE (log, segment, end_row)
);

-- A log is these ranges of its segments, one after the other.
CREATE TABLE entries (
    log TEXT NOT NULL,
    end_position BIGINT NOT NULL,
    segment TEXT NOT NULL,
    first_row BIGINT NOT NULL,
    end_row BIGINT NOT NULL,
    published_at BIGINT NOT NULL,
    PRIMARY KEY (log, end_position)
) WITHOUT ROWID;

-- Positions come from here, not from a sequence, whose values can become visible out of order.
CREATE TABLE heads (
    log TEXT PRIMARY KEY,
    row_count BIGINT NOT NULL,
    byte_count BIGINT NOT NULL,
    published_at BIGINT NOT NULL
) WITHOUT ROWID;

-- Recently committed transactions, so that a repeat is recognised.
CREATE TABLE txns (
    id BLOB PRIMARY KEY
) WITHOUT ROWID;
