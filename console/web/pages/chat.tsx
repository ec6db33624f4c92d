import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

import { path, post, search } from "../api";
import { useApi, useRun } from "../hooks";
import { Markdown } from "../markdown";
import { Ask, Await, Choice, ClassTag, Empty, Problem, RunLink, State } from "../parts";
import { hasEnded, type Run } from "../types";
import { RequestsOf } from "./inbox";

interface Turn {
  message: string;
  run: Run;
}

/** By namespace and agent. They outlast a visit to another page, and nothing of them is stored in the browser. */
const conversations = new Map<string, Turn[]>();

export function Chat({ namespaces, route }: { namespaces: string[]; route: URL }): JSX.Element {
  const chosen = (name: string, among: string[] = []): string | undefined =>
    among.find((option) => option === route.searchParams.get(name)) ?? among[0];
  const choose = (choice: { namespace: string; agent?: string }): void =>
    location.assign(`#/chat${search(choice)}`);
  const namespace = chosen("namespace", namespaces);
  const agents = useApi<string[]>(namespace ? path`/namespaces/${namespace}/agents` : null);
  if (!namespace) return <Empty>No namespace has an Agent yet.</Empty>;
  const agent = chosen("agent", agents.data);
  return (
    <>
      <header>
        <h1>Chat</h1>
        {namespaces.length > 1 && (
          <Choice
            label="In"
            value={namespace}
            options={namespaces}
            onChoose={(namespace) => choose({ namespace })}
          />
        )}
        {agent && (
          <Choice
            label="Agent"
            value={agent}
            options={agents.data ?? []}
            onChoose={(agent) => choose({ namespace, agent })}
          />
        )}
      </header>
      <Await on={agents}>
        {() =>
          agent ? (
            <Conversation key={`${namespace}/${agent}`} namespace={namespace} agent={agent} />
          ) : (
            <Empty>{namespace} has no Agent.</Empty>
          )
        }
      </Await>
    </>
  );
}

function Conversation({ namespace, agent }: { namespace: string; agent: string }): JSX.Element {
  const key = `${namespace}/${agent}`;
  const [turns, setTurns] = useState(conversations.get(key) ?? []);
  useEffect(() => void conversations.set(key, turns), [turns]);
  const say = async (message: string): Promise<void> => {
    const continues = turns.findLast((turn) => turn.run.phase === "Succeeded")?.run.run;
    const run = await post<Run>(path`/namespaces/${namespace}/runs`, { agent, message, continues });
    setTurns((turns) => [...turns, { message, run }]);
  };
  const changed = (run: Run): void =>
    setTurns((turns) => turns.map((turn) => (turn.run.run === run.run ? { ...turn, run } : turn)));
  return (
    <>
      <div class="chat" role="log">
        {turns.length === 0 && (
          <Empty>
            Each message is a run of {agent}, under the policy of {namespace}.
          </Empty>
        )}
        {turns.map((turn) => (
          <Exchange key={turn.run.run} {...turn} onChange={changed} />
        ))}
      </div>
      <Ask
        label="Your message"
        button="Send"
        disabled={turns.some((turn) => !hasEnded(turn.run.phase))}
        onText={say}
      />
      {turns.length > 0 && (
        <p>
          <button onClick={() => setTurns([])}>New chat</button>
        </p>
      )}
    </>
  );
}

function Exchange({ message, run, onChange }: Turn & { onChange: (run: Run) => void }): JSX.Element {
  const { data, writing, error } = useRun(run.run);
  useEffect(() => data && onChange(data), [data]);
  useEffect(() => void scrollTo(0, document.body.scrollHeight), [run.phase]);
  return (
    <>
      <p class="mine lines">{message}</p>
      <div class="card">
        <Markdown text={run.answer ?? (hasEnded(run.phase) ? "" : writing)} />
        <p class="row small">
          <State of={run.phase} /> {run.reason} <ClassTag of={run.class} />{" "}
          <RunLink run={run.run}>Steps</RunLink>
        </p>
        <Problem error={error} />
      </div>
      <RequestsOf run={run} />
    </>
  );
}
