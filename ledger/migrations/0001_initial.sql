-- Written for SQLite. `store/postgres.rs` translates the column types.

-- One row. `mask` hides the key of keyed digests, `changes` numbers the changes to runs of Run objects,
-- `scrubbed` says how many of the `erasures` have left no trace, and a `moved` ledger lives on elsewhere.
CREATE TABLE ledger (
    mask BLOB NOT NULL,
    changes INTEGER NOT NULL,
    erasures INTEGER NOT NULL,
    scrubbed INTEGER NOT NULL,
    moved BOOLEAN NOT NULL
);

-- The ledger's public keys in order, each but the first with the signature of the one before.
CREATE TABLE keys (number INTEGER PRIMARY KEY, key BLOB NOT NULL, handover BLOB);

-- The head of each log. An organisation writes to its highest `generation`; a recovery closed the others.
-- `frontier` holds the roots of its complete subtrees, `pending` counts its Pending runs, and the log with
-- the lowest `turn` is served first.
CREATE TABLE logs (
    id INTEGER PRIMARY KEY,
    org TEXT NOT NULL,
    generation INTEGER NOT NULL,
    closed BOOLEAN NOT NULL,
    size INTEGER NOT NULL,
    frontier BLOB NOT NULL,
    pending INTEGER NOT NULL,
    turn INTEGER NOT NULL,
    UNIQUE (org, generation)
);

-- id = (log << 40) + position. The last entry of a batch has its signer and signature.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    run BLOB,
    seq INTEGER,
    leaf BLOB NOT NULL,
    signer BLOB,
    signature BLOB,
    payload INTEGER,
    body TEXT NOT NULL
);
CREATE UNIQUE INDEX entries_of_run ON entries (run, seq) WHERE run IS NOT NULL;

-- Numbered in the order of arrival. An erased payload has neither `salt` nor `json`, or has no row.
CREATE TABLE payloads (id INTEGER PRIMARY KEY, salt BLOB, json TEXT);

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

-- `state` is the whole run; the other columns repeat what is searched for. `open_in` is the organisation
-- of a run that has not ended, and `ended` the time of one that has and is not yet erased.
CREATE TABLE runs (
    id BLOB PRIMARY KEY,
    namespace TEXT NOT NULL,
    agent TEXT NOT NULL,
    key BLOB,
    phase TEXT NOT NULL,
    open_in TEXT,
    ended INTEGER,
    claimable BOOLEAN NOT NULL,
    holder BLOB,
    fence INTEGER NOT NULL,
    change INTEGER,
    state TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX runs_of_namespace ON runs (namespace, id);
CREATE INDEX runs_of_agent ON runs (namespace, agent, id);
CREATE INDEX runs_in_phase ON runs (phase, id);
CREATE UNIQUE INDEX runs_by_key ON runs (key) WHERE key IS NOT NULL;
CREATE INDEX runs_queue ON runs (namespace, id, claimable) WHERE claimable;
CREATE INDEX runs_held ON runs (holder, claimable, fence) WHERE holder IS NOT NULL;
CREATE INDEX runs_active ON runs (namespace, claimable, holder) WHERE holder IS NOT NULL;
CREATE INDEX runs_ended ON runs (namespace, ended) WHERE ended IS NOT NULL;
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
    concurrent_runs INTEGER,
    policy_print BLOB NOT NULL,
    print BLOB NOT NULL,
    content TEXT NOT NULL
);

-- From each namespace's last valid policy. It outlasts the namespace, as the runs do.
CREATE TABLE retentions (namespace TEXT PRIMARY KEY, milliseconds INTEGER NOT NULL);

CREATE TABLE agents (namespace TEXT NOT NULL, name TEXT NOT NULL, spec TEXT NOT NULL, PRIMARY KEY (namespace, name));
