// The parts of the API's objects that the page reads. /openapi.json has them whole.

type Status = "queued" | "running" | "waiting" | "interrupted" | "paused" | "completed" | "failed" | "cancelled";

interface Usage {
  requests: number;
  input_tokens: number | null;
  cached_tokens: number | null;
  output_tokens: number | null;
  cost_usd: number | null;
  estimated: boolean;
}

interface Agent {
  id: string;
  kind: "agent" | "run" | "context";
  role: string;
  model: string;
  name: string | null;
  title: string;
  parent: string | null;
  created_at: string;
  updated_at: string;
  status: Status;
  reason: string | null;
  error: string | null;
  steps: number;
  output: unknown;
  warnings: string[];
  changes: string[];
  apart: string[];
  integrated: boolean;
  usage: Usage;
}

interface Details extends Agent {
  contract: Record<string, unknown>;
  limits: Record<string, unknown>;
  key: string | null;
  owner: string | null;
  session: string | null;
  forked_from: string | null;
  tags: string[];
}

interface Item {
  id: string;
  agent: string;
  role: string;
  kind: "approval" | "question";
  text: string;
}

interface Span {
  activity: "model" | "tools" | "delegating";
  start: number;
  end: number | null;
}

/** Milliseconds since 1970. */
interface Period {
  start: number;
  end: number;
}

/** `now` is where spans that go on are drawn to. */
interface Axis extends Period {
  now: number;
}

type Entry = { position: number } & (
  | { type: "prompt" | "said" | "compacted" | "warning"; text: string }
  | { type: "call"; id: string; tool: string; arguments: unknown }
  | { type: "terminal"; attach: string }
  | { type: "message"; from: string; text: string }
  | { type: "reply"; step: number; text: string; calls: { id: string; tool: string; arguments: unknown }[]; usage: Usage }
  | { type: "result"; tool: string; call: string; text: string; failed: boolean }
  | { type: "child"; child: string }
  | { type: "forked"; from: string }
  | { type: "request_failed"; error: string }
  | { type: "phase"; name: string; status: string }
  | { type: "script"; record: ScriptRecord }
  | { type: "settled"; fate: string | { branch: string } | { merged: string } }
  | { type: "stopped"; status: Status; reason: string | null; error: string | null }
  | { type: "resumed" }
);

interface ScriptRecord {
  called?: { kind: string; label: string };
  phase?: string;
  logged?: string;
  warned?: string;
}
