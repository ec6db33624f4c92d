import type { JSX } from "preact";

import { path } from "../api";
import { clipped, curve } from "../graph";
import { useApi } from "../hooks";
import { Await, ClassTag, count, Table } from "../parts";
import { CLASSES, type Flow } from "../types";

const [LEFT, RIGHT, WIDTH, THICKEST, GAP, MOST_DRAWN] = [160, 480, 820, 220, 30, 40];

export function Flows({ org }: { org: string }): JSX.Element {
  const flows = useApi<{ flows: Flow[]; entries: number }>(path`/organisations/${org}/flows`, 10_000);
  return (
    <Await on={flows}>
      {({ flows, entries }) => (
        <>
          <p class="small">
            The decisions among the latest {count(entries)} entries. A dashed line did not cross.
          </p>
          {flows.length > 0 && (
            <Picture flows={flows.toSorted((a, b) => b.count - a.count).slice(0, MOST_DRAWN)} />
          )}
          <Table
            rows={flows}
            empty="Nothing has been sent anywhere."
            columns={{
              Class: (flow) => <ClassTag of={flow.class} />,
              To: (flow) => flow.destination,
              Crossed: (flow) => (flow.crossed ? "yes" : "no, stopped"),
              Times: (flow) => flow.count,
            }}
          />
        </>
      )}
    </Await>
  );
}

/** Stacks the flows in groups, and gives the middle of each flow and the extent of each group. */
function stack(flows: Flow[], group: (flow: Flow) => string, thickness: (flow: Flow) => number) {
  const middles = new Map<Flow, number>();
  let bottom = 0;
  const groups = [...new Set(flows.map(group))].map((name) => {
    const top = (bottom += GAP / 2);
    for (const flow of flows.filter((flow) => group(flow) === name)) {
      middles.set(flow, bottom + thickness(flow) / 2);
      bottom += thickness(flow);
    }
    const height = bottom - top;
    bottom += GAP / 2;
    return { name, top, height };
  });
  return { middles, groups, bottom };
}

function Picture({ flows }: { flows: Flow[] }): JSX.Element {
  const total = flows.reduce((sum, flow) => sum + flow.count, 0);
  const thickness = (flow: Flow): number => Math.max(2, (THICKEST * flow.count) / total);
  const byClass = flows.toSorted((a, b) => CLASSES.indexOf(a.class) - CLASSES.indexOf(b.class));
  const from = stack(byClass, (flow) => flow.class, thickness);
  const to = stack(byClass, (flow) => flow.destination, thickness);
  return (
    <div class="card flows" tabIndex={0}>
      <svg
        viewBox={`0 0 ${WIDTH} ${Math.max(from.bottom, to.bottom)}`}
        role="img"
        aria-label="The table below, as a picture"
      >
        {byClass.map((flow) => (
          <path
            class={flow.class}
            d={curve(LEFT, from.middles.get(flow) ?? 0, RIGHT, to.middles.get(flow) ?? 0)}
            stroke-width={thickness(flow)}
            stroke-dasharray={flow.crossed ? undefined : "4 4"}
          />
        ))}
        {from.groups.map(({ name, top, height }) => (
          <g class={name}>
            <rect x={LEFT - 8} y={top} width={8} height={height} />
            <text x={LEFT - 16} y={top + height / 2} text-anchor="end">
              {name}
            </text>
          </g>
        ))}
        {to.groups.map(({ name, top, height }) => (
          <g>
            <rect x={RIGHT} y={top} width={8} height={height} />
            <text x={RIGHT + 16} y={top + height / 2}>
              {clipped(name, 26)}
            </text>
          </g>
        ))}
      </svg>
    </div>
  );
}
