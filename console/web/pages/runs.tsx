import type { JSX } from "preact";

import { type Query, search } from "../api";
import { LIVE_MS, useApi } from "../hooks";
import { Await, Choice, ClassTag, RunLink, State, Table, When } from "../parts";
import { PHASES, type Run } from "../types";

const PAGE = 50;

export function Runs({ namespace, route }: { namespace: string; route: URL }): JSX.Element {
  const filters = Object.fromEntries(route.searchParams);
  const { phase = "", agent = "", before } = filters;
  const runs = useApi<Run[]>(
    `/runs${search({ namespace, phase, agent, before, roots: true, limit: PAGE })}`,
    LIVE_MS,
  );
  const address = (change: Query): string => `#/runs${search({ ...filters, before: null, ...change })}`;
  const go = (change: Query): void => location.assign(address(change));
  return (
    <>
      <header>
        <h1>Runs</h1>
        <Choice label="Phase" value={phase} options={PHASES} any="Any" onChoose={(phase) => go({ phase })} />
        <label>
          <span>Agent</span>
          <input
            key={agent}
            defaultValue={agent}
            placeholder="Any"
            onChange={(event) => go({ agent: event.currentTarget.value.trim() })}
          />
        </label>
      </header>
      <Await on={runs}>
        {(rows) => (
          <>
            <Table
              rows={rows}
              id={(run) => run.run}
              empty={
                phase || agent ? "No run matches." : "No runs yet. Start one in Chat, or with aedile run."
              }
              columns={{
                Agent: (run) => <RunLink run={run.run}>{run.agent}</RunLink>,
                Namespace: (run) => run.namespace,
                Phase: (run) => [<State of={run.phase} />, " ", <span class="small">{run.reason}</span>],
                Class: (run) => <ClassTag of={run.class} />,
                Steps: (run) => run.spent.steps,
                By: (run) => (run.object ? `run/${run.object.name}` : run.by),
                Started: (run) => <When at={run.submitted} />,
              }}
            />
            <p class="row">
              {before && <a href={address({})}>Newest</a>}
              {rows.length === PAGE && <a href={address({ before: rows.at(-1)?.run })}>Older</a>}
            </p>
          </>
        )}
      </Await>
    </>
  );
}
