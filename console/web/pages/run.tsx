import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { path, post, search } from "../api";
import { Graph } from "../graph";
import { LIVE_MS, useAction, useApi, useRun } from "../hooks";
import { Markdown } from "../markdown";
import { Await, ClassTag, count, Problem, RunLink, State, When } from "../parts";
import { hasEnded, type Moment, type Run, type Story } from "../types";
import { RequestsOf } from "./inbox";

const RUN_ID = /\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{4}([\da-f]{8})\b/;

export function RunPage({ id }: { id: string }): JSX.Element {
  const followed = useRun(id);
  const [before, setBefore] = useState<number>();
  const query = search({ payloads: followed.payloads, before });
  const phase = followed.data?.phase;
  const story = useApi<Story>(
    phase ? path`/runs/${id}/story` + query : null,
    phase && hasEnded(phase) ? 0 : LIVE_MS / 2,
    phase,
  );
  return (
    <Await on={followed}>
      {(run) => (
        <>
          <Heading run={run} />
          {story.data?.reason && run.phase !== "Waiting" && (
            <div class={`notice ${run.phase === "Failed" ? "bad" : ""}`}>
              <strong>{run.reason}</strong>: {story.data.reason}.{run.detail && <pre>{run.detail}</pre>}
            </div>
          )}
          <RequestsOf run={run} />
          {run.erased && (
            <p class="notice">What was said in this run has been erased. Its decisions remain.</p>
          )}
          {(run.answer || (run.phase === "Running" && followed.writing)) && (
            <section class="card" aria-label="Answer">
              <Markdown text={run.answer ?? followed.writing} />
            </section>
          )}
          <Await on={story}>
            {({ graph, moments }) => (
              <>
                {graph.length > 0 && <Graph vertices={graph} />}
                <h2>Timeline</h2>
                <p class="row">
                  {!!moments[0]?.seq && (
                    <button onClick={() => setBefore(moments[0]?.seq)}>
                      {count(moments[0].seq)} earlier
                    </button>
                  )}
                  {before !== undefined && <button onClick={() => setBefore(undefined)}>Latest</button>}
                </p>
                <ol class="timeline">
                  {moments.map((moment) => (
                    <Step key={moment.seq} {...moment} open={moment === blocking(run, moments)} />
                  ))}
                </ol>
              </>
            )}
          </Await>
        </>
      )}
    </Await>
  );
}

function Heading({ run }: { run: Run }): JSX.Element {
  const { busy, error, act } = useAction();
  const send = (verb: string) => (): void => act(() => post(path`/runs/${run.run}/${verb}`));
  const { steps, toolCalls, tokens } = run.spent;
  return (
    <>
      <header>
        <h1>
          {run.agent} <State of={run.phase} /> <ClassTag of={run.class} />
        </h1>
        {isStuck(run) && (
          <button class="primary" disabled={busy} onClick={send("resume")}>
            Resume
          </button>
        )}
        {!hasEnded(run.phase) && (
          <button disabled={busy} onClick={send("cancel")}>
            Cancel the run
          </button>
        )}
      </header>
      <dl class="facts">
        {Object.entries({
          Namespace: run.namespace,
          By: run.parent ? <RunLink run={run.parent}>its parent run</RunLink> : run.by,
          Started: <When at={run.submitted} />,
          "Model calls": count(steps),
          "Tool calls": count(toolCalls),
          Tokens: count(tokens),
          Id: <code>{run.run}</code>,
        }).map(([name, value]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      <Problem error={error} />
    </>
  );
}

/** The decision that a Held or Queued run stands at. */
const blocking = (run: Run, moments: Moment[]): Moment | undefined =>
  isStuck(run) && moments.at(-2)?.rule ? moments.at(-2) : undefined;

const isStuck = (run: Run): boolean => ["Held", "Queued"].includes(run.phase);

const Step = (moment: Moment & { open: boolean }): JSX.Element => (
  <li class={moment.class ?? ""}>
    <details open={moment.open}>
      <summary>
        <span class="grow">
          <strong>{moment.subject}</strong>{" "}
          <span class={`outcome ${moment.tone}`}>{moment.outcome.replace(RUN_ID, "…$1")}</span>
        </span>
        {moment.class && <ClassTag of={moment.class} />} <When at={moment.time} />
      </summary>
      {moment.raisedBy.length > 0 && <p>Its class comes from {moment.raisedBy.join("; ")}.</p>}
      {moment.rule && <p>Rule: {moment.rule}.</p>}
      <ul>
        {moment.candidates.map(({ substrate, jurisdiction, chosen, why }) => (
          <li class={chosen ? "chosen" : ""}>
            <strong>{substrate}</strong> {jurisdiction && `(${jurisdiction})`}: {why}
          </li>
        ))}
      </ul>
      {moment.child && <RunLink run={moment.child}>Open that run</RunLink>}
      {moment.text && <pre>{moment.text}</pre>}
      <p class="small">Entry {moment.seq}</p>
    </details>
  </li>
);
