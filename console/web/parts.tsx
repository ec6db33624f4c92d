// The small pieces that every page uses.

import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";

import { type Loaded, useAction } from "./hooks";
import type { Class } from "./types";

export const count = (value: number): string => value.toLocaleString();

export const ClassTag = ({ of }: { of: Class }): JSX.Element => <span class={`tag ${of}`}>{of}</span>;

/** A phase, a step's state or a substrate's health. */
export const State = ({ of }: { of: string }): JSX.Element => (
  <span class={`state ${of.toLowerCase()}`}>{of}</span>
);

export function When({ at }: { at: string | number }): JSX.Element {
  const date = new Date(at);
  const today = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString(
    undefined,
    today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" },
  );
  return <time dateTime={date.toISOString()}>{text}</time>;
}

export const RunLink = ({ run, children }: { run: string; children?: ComponentChildren }): JSX.Element => (
  <a href={`#/runs/${run}`}>{children ?? <code>{run.slice(-8)}</code>}</a>
);

export const Problem = ({ error }: { error?: Error }): JSX.Element | null =>
  error ? (
    <p class="notice bad" role="alert">
      {error.message}
    </p>
  ) : null;

export const Empty = ({ children }: { children: ComponentChildren }): JSX.Element => (
  <p class="empty">{children}</p>
);

export function Await<T>({
  on,
  children,
}: {
  on: Loaded<T>;
  children: (data: T) => ComponentChildren;
}): JSX.Element {
  return (
    <>
      <Problem error={on.error} />
      {on.data !== undefined ? children(on.data) : !on.error && <Empty>Loading…</Empty>}
    </>
  );
}

interface TableProps<T> {
  rows: T[];
  empty: string;
  /** By heading. */
  columns: Record<string, (row: T) => ComponentChildren>;
  id?: (row: T) => string | number;
}

export function Table<T>({ rows, empty, columns, id }: TableProps<T>): JSX.Element {
  const first = rows[0];
  if (first === undefined) return <Empty>{empty}</Empty>;
  const cells = Object.entries(columns).map(([heading, of]) => ({
    heading,
    of,
    numeric: typeof of(first) === "number",
  }));
  const shown = (value: ComponentChildren): ComponentChildren =>
    typeof value === "number" ? count(value) : value;
  return (
    <div class="card table">
      <table>
        <thead>
          <tr>
            {cells.map(({ heading, numeric }) => (
              <th class={numeric ? "number" : ""}>{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={id?.(row) ?? index}>
              {cells.map(({ heading, of, numeric }) => (
                <td class={numeric ? "number" : ""} data-heading={heading}>
                  {shown(of(row))}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface ChoiceProps {
  label: string;
  value: string;
  options: readonly string[];
  /** The name of the empty value, if that can be chosen. */
  any?: string;
  onChoose: (value: string) => void;
}

export const Choice = ({ label, value, options, any, onChoose }: ChoiceProps): JSX.Element => (
  <label>
    <span>{label}</span>
    <select value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
      {any && <option value="">{any}</option>}
      {options.map((option) => (
        <option>{option}</option>
      ))}
    </select>
  </label>
);

/** Text to send with Enter. It is cleared once it has been taken, so that a failure loses nothing. */
export function Ask(props: {
  label: string;
  button: string;
  secret?: boolean;
  disabled?: boolean;
  onText: (text: string) => Promise<unknown> | void;
}): JSX.Element {
  const [text, setText] = useState("");
  const { busy, error, act } = useAction();
  const disabled = props.disabled || busy;
  const submit = (event: Event): void => {
    event.preventDefault();
    if (disabled || !text.trim()) return;
    act(async () => {
      await props.onText(text.trim());
      setText((now) => (now === text ? "" : now));
    });
  };
  const field = {
    value: text,
    "aria-label": props.label,
    placeholder: props.label,
    onInput: (event: Event) => setText((event.currentTarget as HTMLInputElement).value),
    onKeyDown: (event: KeyboardEvent) =>
      event.key === "Enter" && !event.shiftKey && !event.isComposing && submit(event),
  };
  return (
    <>
      <Problem error={error} />
      <form class="ask" onSubmit={submit}>
        {/* Some browsers check spelling on their maker's servers. */}
        {props.secret ? (
          <input type="password" {...field} />
        ) : (
          <textarea rows={1} spellcheck={false} {...field} />
        )}
        <button class="primary" disabled={disabled}>
          {props.button}
        </button>
      </form>
    </>
  );
}
