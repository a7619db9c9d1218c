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
    -- Rows that will never be in the log again. The batch goes when all of its rows are.
    released BIGINT NOT NULL DEFAULT 0,
    -- Set only for a batch that replaced others.
    weight BIGINT,
    -- Its place among the batches of other segments, if its writer gave one.
    ordinal BIGINT,
    object TEXT,
    body BLOB,
    UNIQUE (log, segment, end_row)
);

CREATE INDEX batches_by_object ON batches (object) WHERE object IS NOT NULL;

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
    published_at BIGINT NOT NULL,
    start_row BIGINT NOT NULL,
    compacted_rows BIGINT NOT NULL,
    mark_count BIGINT NOT NULL,
    oldest_mark BIGINT NOT NULL
) WITHOUT ROWID;

-- Events between the rows of a log.
CREATE TABLE marks (
    log TEXT NOT NULL,
    number BIGINT NOT NULL,
    position BIGINT NOT NULL,
    marked_at BIGINT NOT NULL,
    checksum BIGINT NOT NULL,
    value BLOB NOT NULL,
    PRIMARY KEY (log, number)
);

-- Recently committed transactions, so that a repeat is recognised.
CREATE TABLE txns (
    id BLOB PRIMARY KEY
) WITHOUT ROWID;
