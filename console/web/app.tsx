// The frame around every page: signing in, the navigation and the choice of namespace.

import "./style.css";

import { type JSX, render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { redeem, Refused, search, signIn } from "./api";
import { LIVE_MS, useApi, useRoute, useTitle } from "./hooks";
import { Chat } from "./pages/chat";
import { FleetPage } from "./pages/fleet";
import { Flows } from "./pages/flows";
import { Inbox } from "./pages/inbox";
import { Ledger } from "./pages/ledger";
import { RunPage } from "./pages/run";
import { Runs } from "./pages/runs";
import { Ask, Await, Choice, Empty } from "./parts";
import type { Me, Organisation, Request } from "./types";

const PAGES = {
  runs: "Runs",
  inbox: "Inbox",
  chat: "Chat",
  fleet: "Fleet",
  flows: "Flows",
  ledger: "Ledger",
};

const MOST_COUNTED = 99;

function App(): JSX.Element {
  const [attempt, setAttempt] = useState(0);
  const me = useApi<Me>("/me", 0, attempt);
  if (!(me.error instanceof Refused && me.error.status === 401))
    return <Await on={me}>{(me) => <Frame me={me} />}</Await>;
  const retry = (token: string): void => {
    signIn(token);
    setAttempt(attempt + 1);
  };
  return (
    <main class="card entrance">
      <h1>aedile</h1>
      <p>
        Open the console with <code>aedile console</code>, or paste a token.
      </p>
      <Ask label="Token" button="Sign in" secret onText={retry} />
      <p class="small" role="status">
        The server says: {me.error.message}.
      </p>
    </main>
  );
}

function Frame({ me }: { me: Me }): JSX.Element {
  const route = useRoute();
  const [, name = "", id] = route.pathname.split("/");
  const page = Object.hasOwn(PAGES, name) ? (name as keyof typeof PAGES) : "runs";
  const [namespace, setNamespace] = useState(me.everywhere ? "" : (me.namespaces[0] ?? ""));
  const waiting = useApi<Request[]>(`/requests${search({ namespace, limit: MOST_COUNTED + 1 })}`, LIVE_MS)
    .data?.length;
  const badge = waiting ? (waiting > MOST_COUNTED ? `${MOST_COUNTED}+` : waiting) : null;
  useTitle(badge ? `(${badge}) ${PAGES[page]}` : PAGES[page]);
  // As on a page that has just loaded, Tab and a screen reader go on from its top.
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [route.pathname]);
  if (!me.everywhere && !namespace) return <Empty>{me.name} may not list runs in any namespace.</Empty>;
  return (
    <div class="frame">
      <nav>
        <strong class="brand">aedile</strong>
        <div class="pages">
          {Object.entries(PAGES).map(([name, title]) => (
            <a href={`#/${name}`} aria-current={name === page && "page"}>
              {title}
              {name === "inbox" && badge && <span class="badge">{badge}</span>}
            </a>
          ))}
        </div>
        <Choice
          label="Namespace"
          value={namespace}
          options={me.namespaces}
          any={me.everywhere ? "All" : undefined}
          onChoose={setNamespace}
        />
        <span class="small who">{me.name}</span>
      </nav>
      <main ref={main} tabIndex={-1}>
        {page === "runs" &&
          (id ? <RunPage key={id} id={id} /> : <Runs namespace={namespace} route={route} />)}
        {page === "inbox" && <Inbox key={namespace} namespace={namespace} />}
        {page === "chat" && <Chat namespaces={namespace ? [namespace] : me.namespaces} route={route} />}
        {page === "fleet" && <FleetPage namespace={namespace} everywhere={me.everywhere} />}
        {page === "flows" && (
          <OfLog title="What flowed where" namespace={namespace} show={(org) => <Flows org={org.name} />} />
        )}
        {page === "ledger" && (
          <OfLog title="Ledger" namespace={namespace} show={(org) => <Ledger key={org.name} org={org} />} />
        )}
      </main>
    </div>
  );
}

/** A page about one organisation's log. */
function OfLog(props: {
  title: string;
  namespace: string;
  show: (org: Organisation) => JSX.Element;
}): JSX.Element {
  const all = useApi<Organisation[]>("/organisations", LIVE_MS);
  const [chosen, choose] = useState("");
  const orgs = all.data?.filter((org) => !props.namespace || org.namespaces.includes(props.namespace)) ?? [];
  const org = orgs.find((org) => org.name === chosen) ?? orgs.toSorted((a, b) => b.entries - a.entries)[0];
  return (
    <>
      <header>
        <h1>{props.title}</h1>
        {org && (
          <Choice
            label="Organisation"
            value={org.name}
            options={orgs.map((org) => org.name)}
            onChoose={choose}
          />
        )}
      </header>
      <Await on={all}>
        {() =>
          org ? (
            props.show(org)
          ) : (
            <Empty>Reading a log takes the right to list runs in all of its namespaces.</Empty>
          )
        }
      </Await>
    </>
  );
}

// A token or a ticket comes after the `#`, which no server sees, and leaves the address at once.
const CREDENTIAL = /^#(token|ticket)=(.+)/;

async function start(): Promise<void> {
  const [, kind, secret] = CREDENTIAL.exec(location.hash) ?? [];
  render(null, document.body);
  if (secret) {
    history.replaceState(null, "", "#/runs");
    await (kind === "ticket" ? redeem : signIn)(decodeURIComponent(secret));
  }
  render(<App />, document.body);
}

addEventListener("hashchange", () => CREDENTIAL.test(location.hash) && start());
void start();
