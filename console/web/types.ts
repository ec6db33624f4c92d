// The parts of the native API's answers that the console shows. docs/openapi.json has them whole.

export const CLASSES = ["public", "internal", "confidential", "restricted"] as const;
export type Class = (typeof CLASSES)[number];

export const PHASES = [
  "Pending",
  "Running",
  "Queued",
  "Waiting",
  "Held",
  "Succeeded",
  "Failed",
  "Cancelled",
] as const;
export type Phase = (typeof PHASES)[number];

export const hasEnded = (phase: Phase): boolean => ["Succeeded", "Failed", "Cancelled"].includes(phase);

export interface Me {
  name: string;
  /** Whether the caller may list the runs of every namespace. */
  everywhere: boolean;
  namespaces: string[];
}

export interface Run {
  run: string;
  namespace: string;
  agent: string;
  by: string;
  object: { name: string } | null;
  parent: string | null;
  phase: Phase;
  class: Class;
  reason: string | null;
  spent: { steps: number; toolCalls: number; tokens: number };
  revision: number;
  submitted: string;
  erased: boolean;
  answer: string | null;
  detail: string | null;
}

export interface Story {
  reason: string | null;
  moments: Moment[];
  graph: Vertex[];
}

export interface Moment {
  seq: number;
  time: number;
  class: Class | null;
  subject: string;
  outcome: string;
  tone: "plain" | "good" | "warning" | "bad";
  raisedBy: string[];
  rule: string | null;
  candidates: { substrate: string; jurisdiction: string | null; chosen: boolean; why: string }[];
  child: string | null;
  text: string | null;
}

export interface Vertex {
  name: string;
  /** By index. */
  needs: number[];
  state: string;
  items: number;
  ended: number;
  run: string | null;
}

export interface Request {
  id: string;
  root: string;
  namespace: string;
  agent: string;
  by: string;
  class: Class;
  reason: "Approval" | "PlanApproval" | "Question" | "UnknownOutcome";
  tool: string | null;
  family: string | null;
  since: string;
  deadline: string | null;
  asked: { text: string; arguments?: unknown; choices?: string[] } | null;
}

export interface Consent {
  namespace: string;
  agent: string;
  family: string;
  by: string;
  since: string;
}

export type Health = string | { down: { reason: string } };

export interface Fleet {
  substrates: Record<string, Health>;
  nodes: { enrolment: { node: string; pool: string }; live: boolean }[];
}

export interface Usage {
  rows: {
    namespace: string;
    spender: string;
    substrate: string;
    requests: number;
    input: number;
    output: number;
    cost: number;
  }[];
  quotas: { namespace: string; quota: string; limit: number; used: number }[];
}

export interface Organisation {
  name: string;
  namespaces: string[];
  entries: number;
  diverged: boolean;
}

export type Verdict = { intact: { entries: number; recovered: boolean } } | { fault: string };

export interface Logged {
  position: number;
  entry: {
    time: number;
    namespace?: string;
    run?: string;
    /** 0 for a gateway call, which is no run. */ fence?: number;
    event: Record<string, unknown>;
  };
}

export interface Flow {
  class: Class;
  destination: string;
  crossed: boolean;
  count: number;
}
