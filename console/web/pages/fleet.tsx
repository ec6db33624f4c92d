import type { JSX } from "preact";

import { search } from "../api";
import { LIVE_MS, useApi } from "../hooks";
import { Await, count, State, Table } from "../parts";
import type { Fleet, Health, Usage } from "../types";

const money = (millionths: number): number => Math.round(millionths / 1000) / 1000;

const health = (of: Health): JSX.Element =>
  typeof of === "string" ? (
    <State of={of} />
  ) : (
    <>
      <State of="down" /> <span class="small">{of.down.reason}</span>
    </>
  );

export function FleetPage({
  namespace,
  everywhere,
}: {
  namespace: string;
  everywhere: boolean;
}): JSX.Element {
  const fleet = useApi<Fleet>(everywhere ? "/fleet" : null, LIVE_MS);
  const usage = useApi<Usage>(`/usage${search({ namespace })}`, LIVE_MS);
  return (
    <>
      <header>
        <h1>Fleet</h1>
      </header>
      {everywhere && (
        <Await on={fleet}>
          {({ substrates, nodes }) => (
            <div class="halves">
              <section>
                <h2>Substrates</h2>
                <Table
                  rows={Object.entries(substrates)}
                  empty="No node reports on a substrate."
                  columns={{ Name: ([name]) => name, Health: ([, of]) => health(of) }}
                />
              </section>
              <section>
                <h2>Nodes</h2>
                <Table
                  rows={nodes}
                  empty="No node is enrolled."
                  columns={{
                    Name: (node) => node.enrolment.node,
                    Pool: ({ enrolment }) => (enrolment.pool === "*" ? "all" : enrolment.pool),
                    State: (node) => <State of={node.live ? "ready" : "down"} />,
                  }}
                />
              </section>
            </div>
          )}
        </Await>
      )}
      <Await on={usage}>
        {({ rows, quotas }) => (
          <>
            <h2>Usage today (UTC)</h2>
            <Table
              rows={rows}
              empty="No model has been called today."
              columns={{
                Namespace: (row) => row.namespace,
                By: (row) => row.spender,
                Substrate: (row) => row.substrate,
                Calls: (row) => row.requests,
                "Tokens in": (row) => row.input,
                "Tokens out": (row) => row.output,
                Cost: (row) => money(row.cost),
              }}
            />
            <h2>Quotas</h2>
            <Table
              rows={quotas}
              empty="No policy sets a quota."
              columns={{
                Namespace: (row) => row.namespace,
                Quota: (row) => row.quota,
                Used: ({ quota, used, limit }) => [
                  <meter max={limit} high={0.8 * limit} optimum={0} value={used} aria-label={quota} />,
                  [used, limit]
                    .map((value) => count(quota === "costPerDay" ? money(value) : value))
                    .join(" of "),
                ],
              }}
            />
          </>
        )}
      </Await>
    </>
  );
}
