-- One row. `changes` numbers the changes to runs of Run objects.
CREATE TABLE ledger (key BLOB NOT NULL, changes INTEGER NOT NULL);

-- The head of each organisation's log. `frontier` holds the roots of its complete subtrees, `pending`
-- counts its Pending runs, and the organisation with the lowest `turn` is served first.
CREATE TABLE logs (
    id INTEGER PRIMARY KEY,
    org TEXT NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    frontier BLOB NOT NULL,
    pending INTEGER NOT NULL,
    turn INTEGER NOT NULL
);

-- id = (log << 40) + position. The last entry of a batch has its signer and signature.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    run BLOB,
    seq INTEGER,
    leaf BLOB NOT NULL,
    signer BLOB,
    signature BLOB,
    body TEXT NOT NULL
);
CREATE UNIQUE INDEX entries_of_run ON entries (run, seq) WHERE run IS NOT NULL;

CREATE TABLE payloads (entry INTEGER PRIMARY KEY, salt BLOB NOT NULL, json TEXT NOT NULL);

-- The root over the 2^level entries that end with `last`, for the higher levels only.
CREATE TABLE subtrees (
    last INTEGER NOT NULL,
    level INTEGER NOT NULL,
    root BLOB NOT NULL,
    PRIMARY KEY (last, level)
) WITHOUT ROWID;

CREATE TABLE policies (
    digest BLOB PRIMARY KEY,
    entry INTEGER NOT NULL,
    org TEXT NOT NULL,
    namespace TEXT NOT NULL
) WITHOUT ROWID;

-- `state` is the whole run; the other columns repeat what is searched for. `open_in` is the
-- organisation of a run that has not ended.
CREATE TABLE runs (
    id BLOB PRIMARY KEY,
    namespace TEXT NOT NULL,
    key BLOB,
    open_in TEXT,
    claimable BOOLEAN NOT NULL,
    holder BLOB,
    fence INTEGER NOT NULL,
    change INTEGER,
    state TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX runs_of_namespace ON runs (namespace, id);
CREATE UNIQUE INDEX runs_by_key ON runs (key) WHERE key IS NOT NULL;
CREATE INDEX runs_queue ON runs (namespace, id, claimable) WHERE claimable;
CREATE INDEX runs_held ON runs (holder, claimable, fence) WHERE holder IS NOT NULL;
CREATE INDEX runs_changed ON runs (change) WHERE change IS NOT NULL;

-- What each Queued run waits for: a substrate, or '' for a change of policy.
CREATE TABLE waits (
    awaited TEXT NOT NULL,
    namespace TEXT NOT NULL,
    run BLOB NOT NULL,
    PRIMARY KEY (awaited, namespace, run)
) WITHOUT ROWID;

-- `expires` is in milliseconds since 1970.
CREATE TABLE nodes (
    key BLOB PRIMARY KEY,
    pool TEXT NOT NULL,
    relays BOOLEAN NOT NULL,
    expires INTEGER NOT NULL,
    state TEXT NOT NULL
);

-- One row: the catalog without its namespaces.
CREATE TABLE catalog (version INTEGER NOT NULL, shared TEXT NOT NULL);

-- `policy` is the digest in force. The prints are keyed digests that tell a publisher what has changed.
CREATE TABLE namespaces (
    name TEXT PRIMARY KEY,
    org TEXT NOT NULL,
    pool TEXT NOT NULL,
    policy BLOB NOT NULL,
    policy_print BLOB NOT NULL,
    print BLOB NOT NULL,
    content TEXT NOT NULL
);

CREATE TABLE agents (namespace TEXT NOT NULL, name TEXT NOT NULL, spec TEXT NOT NULL, PRIMARY KEY (namespace, name));
