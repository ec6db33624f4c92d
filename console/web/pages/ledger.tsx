import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { call, path, post, search } from "../api";
import { useAction, useApi } from "../hooks";
import { Await, count, Problem, RunLink, Table, When } from "../parts";
import type { Logged, Organisation, Verdict } from "../types";

const PAGE = 50;

const Verified = (verdict: Verdict): JSX.Element =>
  "fault" in verdict ? (
    <p class="notice bad" role="alert">
      This log fails verification: {verdict.fault}.
    </p>
  ) : (
    <p class={`notice ${verdict.intact.recovered ? "" : "good"}`} role="status">
      All {count(verdict.intact.entries)} entries are intact, and every decision follows from its policy.
      {verdict.intact.recovered && " This log replaced an earlier one, which had lost entries."}
    </p>
  );

export function Ledger({ org }: { org: Organisation }): JSX.Element {
  const log = path`/organisations/${org.name}`;
  const [chosen, setFrom] = useState<number>();
  const newest = Math.max(0, org.entries - PAGE);
  const from = chosen ?? newest;
  const page = useApi<{ entries: Logged[] }>(
    `${log}/entries${search({ from, limit: PAGE })}`,
    0,
    org.entries,
  );
  const key = useApi<string>("/key");
  const [verdict, setVerdict] = useState<Verdict>();
  const { busy, error, act } = useAction();
  const download = async (): Promise<void> => {
    const href = URL.createObjectURL(await (await call(`${log}/export`)).blob());
    Object.assign(document.createElement("a"), { href, download: `${org.name}.jsonl` }).click();
    URL.revokeObjectURL(href);
  };
  return (
    <>
      {org.diverged && (
        <p class="notice bad">This log does not extend its last checkpoint, and takes no entries.</p>
      )}
      <section class="card">
        <p class="row">
          <strong class="grow">{count(org.entries)} entries</strong>
          <button
            class="primary"
            disabled={busy}
            onClick={() => act(async () => setVerdict(await post(`${log}/verify`)))}
          >
            Verify
          </button>
          <button disabled={busy} onClick={() => act(download)}>
            Export
          </button>
        </p>
        <Problem error={error} />
        {verdict && <Verified {...verdict} />}
        <p class="small">
          Here the ledger checks itself. For proof that does not rest on it, export the log and run:
        </p>
        <pre>{`aedile verify --bundle ${org.name}.jsonl --key ${key.data ?? "KEY"}`}</pre>
      </section>
      <Await on={page}>
        {({ entries }) => (
          <Table
            rows={entries.toReversed()}
            id={(logged) => logged.position}
            empty="The log is empty."
            columns={{
              Position: (logged) => logged.position,
              Time: ({ entry }) => <When at={entry.time} />,
              Namespace: ({ entry }) => entry.namespace,
              Run: ({ entry }) => entry.run && entry.fence !== 0 && <RunLink run={entry.run} />,
              Entry: ({ entry }) => (
                <details>
                  <summary>{Object.keys(entry.event)}</summary>
                  <pre>{JSON.stringify(entry, null, 2)}</pre>
                </details>
              ),
            }}
          />
        )}
      </Await>
      <p class="row">
        <button
          disabled={from === newest}
          onClick={() => setFrom(from + PAGE < newest ? from + PAGE : undefined)}
        >
          Newer
        </button>
        <button disabled={from === 0} onClick={() => setFrom(Math.max(0, from - PAGE))}>
          Older
        </button>
      </p>
    </>
  );
}
