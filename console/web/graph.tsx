// The steps of a workflow or a plan, each to the right of those that it needs.

import type { JSX } from "preact";

import type { Vertex } from "./types";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [176, 48, 216, 62];

/** A level curve between two points. */
export const curve = (x1: number, y1: number, x2: number, y2: number): string =>
  `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}`;

export const clipped = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;

type Place = { x: number; y: number };

function layout(vertices: Vertex[]): (index: number) => Place {
  const places: Place[] = [];
  const filled = new Map<number, number>();
  const place = (index: number): Place => {
    if (places[index]) return places[index];
    const x = Math.max(1, ...(vertices[index]?.needs ?? []).map((need) => place(need).x + ACROSS));
    const y = filled.get(x) ?? 1;
    filled.set(x, y + DOWN);
    return (places[index] = { x, y });
  };
  return place;
}

export function Graph({ vertices }: { vertices: Vertex[] }): JSX.Element {
  const at = layout(vertices);
  const extent = (axis: keyof Place): number => Math.max(...vertices.map((_, index) => at(index)[axis])) + 1;
  const edge = (from: Place, to: Place): JSX.Element => (
    <path d={curve(from.x + WIDTH, from.y + HEIGHT / 2, to.x, to.y + HEIGHT / 2)} />
  );
  return (
    <div class="card graph" tabIndex={0} role="group" aria-label="Steps">
      <svg width={extent("x") + WIDTH} height={extent("y") + HEIGHT}>
        {vertices.flatMap(({ needs }, index) => needs.map((need) => edge(at(need), at(index))))}
        {vertices.map(({ name, state, items, ended, run }, index) => {
          const box = (
            <g class={state.toLowerCase()} transform={`translate(${at(index).x} ${at(index).y})`}>
              <title>{name}</title>
              <rect width={WIDTH} height={HEIGHT} rx={8} />
              <text x={12} y={21}>
                {clipped(name, 20)}
              </text>
              <text x={12} y={38} class="small">
                {items > 0 ? `${state}, ${ended} of ${items}` : state}
              </text>
            </g>
          );
          return run ? <a href={`#/runs/${run}`}>{box}</a> : box;
        })}
      </svg>
    </div>
  );
}
