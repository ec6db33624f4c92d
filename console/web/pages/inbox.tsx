import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";

import { path, post, search } from "../api";
import { LIVE_MS, useAction, useApi } from "../hooks";
import { Ask, Await, ClassTag, Empty, Problem, RunLink, Table, When } from "../parts";
import type { Consent, Request, Run } from "../types";

const requests = (query: { namespace: string; run?: string }): string =>
  `/requests${search({ ...query, payloads: true, limit: 100 })}`;

export function Inbox({ namespace }: { namespace: string }): JSX.Element {
  const waiting = useApi<Request[]>(requests({ namespace }), LIVE_MS);
  // A settled request keeps its place, so that no other slides under a click that was meant for it.
  const seen = useRef(new Map<string, Request>()).current;
  waiting.data?.forEach((request) => seen.set(request.id, request));
  const consents = useApi<Consent[]>(`/consents${search({ namespace })}`, LIVE_MS);
  const { error, act } = useAction();
  const revoke = ({ namespace, agent, family }: Consent): void =>
    act(() => post(path`/namespaces/${namespace}/consents/revoke`, { agent, family }));
  return (
    <>
      <header>
        <h1>Inbox</h1>
      </header>
      <Await on={waiting}>
        {(all) =>
          seen.size ? (
            [...seen].map(([id, request]) => (
              <Card key={id} {...request} settled={!all.some((open) => open.id === id)} />
            ))
          ) : (
            <Empty>Nothing waits for a person.</Empty>
          )
        }
      </Await>
      <h2>Standing consents</h2>
      <Problem error={error} />
      <Await on={consents}>
        {(rows) => (
          <Table
            rows={rows}
            id={({ namespace, agent, family }) => [namespace, agent, family].join()}
            empty="No agent has been allowed anything for good."
            columns={{
              Agent: (consent) => `${consent.namespace}/${consent.agent}`,
              Family: (consent) => consent.family,
              "Given by": (consent) => consent.by,
              Since: (consent) => <When at={consent.since} />,
              "": (consent) => <button onClick={() => revoke(consent)}>Revoke</button>,
            }}
          />
        )}
      </Await>
    </>
  );
}

/** What one run and its descendants wait for. */
export function RequestsOf({ run }: { run: Run }): JSX.Element {
  const waiting = useApi<Request[]>(
    run.phase === "Waiting" ? requests({ namespace: run.namespace, run: run.run }) : null,
    LIVE_MS,
    run.revision,
  );
  return (
    <>
      {waiting.data?.map((request) => (
        <Card key={request.id} {...request} />
      ))}
    </>
  );
}

const WANTS = {
  Approval: "wants to call",
  PlanApproval: "proposes a plan",
  Question: "has a question",
  UnknownOutcome: "was interrupted in a call that may have taken effect",
};

function Card(request: Request & { settled?: boolean }): JSX.Element {
  const { id, reason, asked, family } = request;
  const { busy, error, act } = useAction();
  const [answered, setAnswered] = useState("");
  const reply = async (answer: string, text: string | undefined, said: string): Promise<void> => {
    await post(path`/runs/${request.root}/answer`, { answer, text, request: id });
    setAnswered(`You answered: ${said}`);
  };
  const settled = answered || (request.settled ? "It no longer waits." : "");
  const disabled = busy || !!settled;
  const button = (label: string, answer: string, text?: string): JSX.Element => (
    <button
      class={answer === "approve" ? "primary" : ""}
      disabled={disabled}
      onClick={() => act(() => reply(answer, text, label))}
    >
      {label}
    </button>
  );
  return (
    <article class={`card request ${request.class} ${settled && "settled"}`}>
      <h3>
        <RunLink run={request.root}>{request.agent}</RunLink> {WANTS[reason]}{" "}
        {request.tool && <code>{request.tool}</code>} <ClassTag of={request.class} />
      </h3>
      <p class="small">
        In {request.namespace}, for {request.by}, since <When at={request.since} />
        {request.deadline && [". Refused unless answered by ", <When at={request.deadline} />]}.
      </p>
      {asked ? <Asked {...asked} /> : <p>You may not read what it asks.</p>}
      {reason === "Question" && !asked?.choices && (
        <Ask
          label="Your answer"
          button="Answer"
          disabled={disabled}
          onText={(text) => reply("text", text, text)}
        />
      )}
      <p class="row">
        {asked?.choices?.map((choice) => button(choice, "text", choice))}
        {asked && reason.endsWith("Approval") && button("Approve", "approve")}
        {asked && family && button(`Always allow ${family}`, "always")}
        {reason === "UnknownOutcome"
          ? [button("It took effect", "done"), button("Do it again", "redo")]
          : button("Refuse", "refuse")}
        <span role="status">{settled}</span>
      </p>
      <Problem error={error} />
    </article>
  );
}

/** Characters that would hide or reorder part of what is approved are spelled out. */
const exact = (value: unknown): string =>
  (typeof value === "string" ? value : JSON.stringify(value, null, 2)).replace(
    /[^\P{C}\n\t]/gu,
    (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`,
  );

const Asked = (asked: NonNullable<Request["asked"]>): JSX.Element =>
  asked.arguments ? (
    <dl class="arguments">
      {Object.entries(asked.arguments).map(([name, value]) => [
        <dt>{exact(name)}</dt>,
        <dd>
          <pre>{exact(value)}</pre>
        </dd>,
      ])}
    </dl>
  ) : (
    <p class="lines">{exact(asked.text)}</p>
  );
