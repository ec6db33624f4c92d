import { useEffect, useState } from "preact/hooks";

import { events, get, path, Refused } from "./api";
import { hasEnded, type Run } from "./types";

export const LIVE_MS = 2000;

export interface Loaded<T> {
  data?: T;
  error?: Error;
}

const isPassing = (error: unknown): boolean => !(error instanceof Refused && error.status < 500);

const pause = (ms: number): Promise<void> => new Promise((done) => setTimeout(done, ms));

/**
 * What `to` answers, asked again `every` so many milliseconds and whenever `version` changes.
 * When only its query changes, the last answer stays until the next has come.
 */
export function useApi<T>(to: string | null, every?: number, version?: unknown): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T> & { route?: string }>({});
  const route = to?.split("?")[0];
  useEffect(() => {
    const stop = new AbortController();
    const load = async (to: string): Promise<void> => {
      const next: Loaded<T> = await get<T>(to, stop.signal).then(
        (data) => ({ data }),
        (error: Error) => ({ error }),
      );
      if (stop.signal.aborted) return;
      setLoaded((last) => ({
        data: last.route === route && isPassing(next.error) ? last.data : undefined,
        ...next,
        route,
      }));
      if (!every) return;
      do await pause(every);
      while (document.hidden && !stop.signal.aborted);
      void load(to);
    };
    if (to) void load(to);
    return () => stop.abort();
  }, [to, every, version]);
  return loaded.route === route ? loaded : {};
}

/** A run as it changes, with its answer as that is written. Material comes only if the caller may read it. */
export function useRun(id: string): Loaded<Run> & { writing: string; payloads: boolean } {
  const [state, setState] = useState<Loaded<Run> & { payloads: boolean }>({ payloads: false });
  const [writing, setWriting] = useState("");
  useEffect(() => {
    const stop = new AbortController();
    let [payloads, ended, step] = [true, false, ""];
    const take = ({ event, data }: { event?: string; data: string }): void => {
      const content = JSON.parse(data);
      if (event === "run") {
        ended = hasEnded(content.phase);
        setState({ data: content, payloads });
      } else if (event === "text") {
        const continues = content.step === step;
        step = content.step;
        setWriting((text) => (continues ? text : content.offset > 0 ? "…" : "") + content.text);
      }
    };
    const follow = async (): Promise<void> => {
      while (!ended && !stop.signal.aborted) {
        try {
          await events(`${path`/runs/${id}/events`}?noEntries=true&payloads=${payloads}`, stop.signal, take);
        } catch (error) {
          if (payloads && error instanceof Refused && error.status === 403) {
            payloads = false;
            continue;
          }
          setState((last) => ({ ...last, error: error as Error }));
          if (!isPassing(error)) return;
        }
        await pause(LIVE_MS);
      }
    };
    void follow();
    return () => stop.abort();
  }, [id]);
  return { ...state, writing };
}

/** Something that a person sets off: whether it is under way, and how it failed. */
export function useAction(): { busy: boolean; error?: Error; act: (work: () => Promise<unknown>) => void } {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  const act = (work: () => Promise<unknown>): void => {
    setState({ busy: true });
    work().then(
      () => setState({ busy: false }),
      (error: Error) => setState({ busy: false, error }),
    );
  };
  return { ...state, act };
}

/** Names the browser's tab. */
export const useTitle = (title: string): void =>
  useEffect(() => void (document.title = `${title} · aedile`), [title]);

/** The address after `#`, which holds the page and its filters. */
export function useRoute(): URL {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const changed = (): void => setHash(location.hash);
    addEventListener("hashchange", changed);
    return () => removeEventListener("hashchange", changed);
  }, []);
  return new URL(`console:${hash.slice(1) || "/"}`);
}
