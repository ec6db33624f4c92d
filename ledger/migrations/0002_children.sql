-- `root` is the first ancestor of a child, and `wake` the time at which a parked run goes on or its request
-- expires. A run `asks` while it waits for a person, and is `idle` while it has children to wait for.
ALTER TABLE runs ADD COLUMN root BLOB;
ALTER TABLE runs ADD COLUMN wake INTEGER;
ALTER TABLE runs ADD COLUMN asks BOOLEAN NOT NULL DEFAULT false;
ALTER TABLE runs ADD COLUMN idle BOOLEAN NOT NULL DEFAULT false;
UPDATE runs SET asks = true WHERE phase = 'Waiting';
CREATE INDEX runs_of_root ON runs (root, id) WHERE root IS NOT NULL;
CREATE INDEX runs_waking ON runs (wake) WHERE wake IS NOT NULL;
CREATE INDEX runs_asking ON runs (namespace, id, asks) WHERE asks;

-- What counts against the organisation's quotas. It is here because every append writes this row anyway.
ALTER TABLE logs ADD COLUMN quotas TEXT;

-- Model calls that have a result. `day` counts from 1970, and `cost` is in millionths.
CREATE TABLE usage (
    day INTEGER NOT NULL,
    org TEXT NOT NULL,
    namespace TEXT NOT NULL,
    spender TEXT NOT NULL,
    substrate TEXT NOT NULL,
    requests INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cost INTEGER NOT NULL,
    PRIMARY KEY (day, org, namespace, spender, substrate)
) WITHOUT ROWID;

CREATE TABLE consents (
    namespace TEXT NOT NULL,
    agent TEXT NOT NULL,
    family TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (namespace, agent, family)
) WITHOUT ROWID;

-- A namespace `notifies` if its policy has a webhook. Its notices wait here for a node of its pool.
ALTER TABLE namespaces ADD COLUMN notifies BOOLEAN NOT NULL DEFAULT false;
CREATE TABLE notices (
    namespace TEXT NOT NULL,
    run BLOB NOT NULL,
    seq INTEGER NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (namespace, run, seq)
) WITHOUT ROWID;
