// Calls to the native API, on the origin that served the page.

import { EventSourceParserStream, type EventSourceMessage } from "eventsource-parser/stream";

export type Query = Record<string, string | number | boolean | null | undefined>;

const JSON_BODY = { "content-type": "application/json" };

export class Refused extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export const signIn = (token: string): void => sessionStorage.setItem("token", token);

/** Trades the ticket of `aedile console` for a token. One that is spent leaves things as they are. */
export async function redeem(ticket: string): Promise<void> {
  const response = await fetch("session", {
    method: "POST",
    headers: JSON_BODY,
    body: JSON.stringify({ ticket }),
  });
  if (response.ok) signIn(await response.text());
}

/** A path whose variable parts stay one segment each. */
export const path = (text: TemplateStringsArray, ...parts: string[]): string =>
  String.raw(text, ...parts.map(encodeURIComponent));

export function search(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** Behind a proxy that signs people in there is no token here: the proxy adds its own. */
export async function call(to: string, init: RequestInit = {}): Promise<Response> {
  const token = sessionStorage.getItem("token");
  const headers = { ...JSON_BODY, ...(token && { authorization: `Bearer ${token}` }) };
  const response = await fetch(`api/v1${to}`, { ...init, headers }).catch(() => {
    throw new Error(
      "The server does not answer. If it has stopped, or your sign-in has run out, open the console again.",
    );
  });
  if (response.ok) return response;
  const isJson = response.headers.get("content-type") === "application/json";
  throw new Refused(isJson ? (await response.json()).message : await response.text(), response.status);
}

export const get = async <T>(to: string, signal?: AbortSignal): Promise<T> =>
  (await call(to, { signal })).json();

export const post = async <T>(to: string, body: object = {}): Promise<T> =>
  (await call(to, { method: "POST", body: JSON.stringify(body) })).json();

export async function events(
  to: string,
  signal: AbortSignal,
  each: (event: EventSourceMessage) => void,
): Promise<void> {
  const { body } = await call(to, { signal });
  const parsed = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
  await parsed?.pipeTo(new WritableStream({ write: each }));
}
