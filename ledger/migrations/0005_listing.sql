-- `object` is the name of the Run object that a run was submitted for.
ALTER TABLE runs ADD COLUMN object TEXT;
UPDATE runs SET object = state -> 'object' ->> 'name' WHERE change IS NOT NULL;
CREATE INDEX runs_of_object ON runs (object, id) WHERE object IS NOT NULL;

-- With `root` in the index, a list of what callers started passes over the children without reading them.
DROP INDEX runs_of_namespace;
DROP INDEX runs_of_agent;
CREATE INDEX runs_of_namespace ON runs (namespace, id, root);
CREATE INDEX runs_of_agent ON runs (namespace, agent, id, root);
CREATE INDEX runs_without_parent ON runs (id, agent, root) WHERE root IS NULL;

CREATE INDEX runs_held_in ON runs (open_in, phase) WHERE phase = 'Held';
