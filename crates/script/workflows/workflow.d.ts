// The globals of a Subcontract workflow script. A script may declare any of these names itself.

declare namespace Workflow {
  /** `export const meta` is the first statement of a script, and a plain literal. */
  interface Meta {
    name: string;
    description: string;
    whenToUse?: string;
    /** The default of every call. */
    model?: string;
    /** A phase's `model` is the default of its calls. */
    phases?: { title: string; detail?: string; model?: string }[];
    /** The run refuses to start unless each of these words is in the name of a tool. */
    needsTools?: string[];
  }

  type Effort = "off" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max";

  interface CallOptions {
    label?: string;
    /** In place of the current phase. */
    phase?: string;
    timeoutMs?: number | null;
  }

  interface FileOptions {
    /** Keeps the call's edits apart from the run's files. */
    isolation?: "worktree";
    /** Whether its edits are merged into the run's files. True unless it is isolated. */
    integrate?: boolean;
  }

  interface AgentOptions extends CallOptions, FileOptions {
    /** A JSON Schema. The call then gives a value that meets it, and not text. */
    schema?: object;
    /** A role. */
    agentType?: string;
    model?: string;
    tier?: "small" | "medium" | "large";
    strength?: "low" | "medium" | "high";
    effort?: Effort;
    thinking?: Effort | boolean;
    /** Calls with one name share a conversation, one after the other. */
    thread?: string;
    /** Another coding agent that does the work, or `subcontract` for our own loop. */
    executor?: string;
    toolset?: string;
    excludeTools?: string[];
    /** Further attempts after a failure, from 0 to 10. */
    retries?: number;
    /** The paths that it may change, in gitignore syntax. */
    scope?: string | string[];
    /** A command that must pass before it is done. */
    check?: string;
  }

  /** A helper hands further options on to its agents. */
  type HelperOptions = Omit<AgentOptions, "schema" | "thread">;

  interface CheckpointOptions extends CallOptions {
    kind?: "confirm" | "input" | "select";
    choices?: string[];
    /** The answer when nobody gives one. */
    default?: unknown;
    /** With `abort`, the checkpoint throws when nobody answers. */
    headless?: "default" | "abort";
  }

  interface CommandResult {
    ok: boolean;
    /** Null if the command timed out, its outcome is unknown or its edits conflict. */
    exitCode: number | null;
    /** Standard output and standard error together. */
    output: string;
  }

  type Stage<Item = any> = (previous: any, item: Item, index: number) => unknown;

  interface Task {
    id: string;
    dependsOn?: string[];
    phase?: string;
    description?: string;
    /** Further attempts after `run` throws. */
    retries?: number;
    run(context: TaskContext): unknown;
  }

  interface TaskContext {
    id: string;
    /** From 1. */
    attempt: number;
    results: Readonly<Record<string, any>>;
    statuses: Readonly<Record<string, TaskResult["status"] | "pending">>;
  }

  interface TaskResult {
    id: string;
    status: "completed" | "failed" | "skipped";
    value: any;
    attempts: number;
    error?: string;
  }

  type Awaitable<T> = T | Promise<T>;
}

/** Gives the agent's report, or with a schema its checked value; null if it failed. */
declare function agent(prompt: string, options: Workflow.AgentOptions & { schema: object }): Promise<any>;
declare function agent(prompt: string, options?: Workflow.AgentOptions): Promise<string | null>;

/** Runs a shell command in the sandbox, once. If it exits with 0, its edits join the run's files. */
declare function exec(
  command: string,
  options?: Workflow.CallOptions & Workflow.FileOptions,
): Promise<Workflow.CommandResult>;

/** Asks a person. Unanswered and without a default, it is false, or null if it is no confirmation. */
declare function checkpoint(prompt: string, options?: Workflow.CheckpointOptions): Promise<any>;

/** Runs the functions at once. One that throws gives null, and is a failure of the run. */
declare function parallel<T>(thunks: (() => Workflow.Awaitable<T>)[]): Promise<(T | null)[]>;

/** Takes each item through the stages on its own. One that throws gives null, and is a failure of the run. */
declare function pipeline<Item>(items: Item[], ...stages: Workflow.Stage<Item>[]): Promise<any[]>;

/** Runs a graph of tasks, a layer at a time. */
declare function orchestrate(
  tasks: Workflow.Task[],
  options?: { onError?: "skip-dependents" | "continue" | "fail-fast" },
): Promise<{ results: Record<string, any>; tasks: Record<string, Workflow.TaskResult> }>;

/** Runs a saved workflow, a file or a script's text within this run, one level deep. */
declare function workflow(which: string | { scriptPath: string }, args?: unknown): Promise<any>;

/** Sets the current phase. Once its calls have used `budget` output tokens, further ones throw. */
declare function phase(title: string, options?: { budget?: number }): void;

declare function log(...values: unknown[]): void;
declare var console: Record<"log" | "info" | "warn" | "error" | "debug", typeof log>;

/** The JSON of `--args`, or undefined. */
declare var args: any;
declare var cwd: string;
declare var process: { cwd(): string };

/** In output tokens. Without a limit, `total` is null and `remaining()` is Infinity. */
declare var budget: { readonly total: number | null; spent(): number; remaining(): number };

/** Has reviewers try to refute a claim. Those that failed do not count; with no votes it is not real. */
declare function verify(
  claim: unknown,
  options?: Workflow.HelperOptions & { reviewers?: number; threshold?: number; lens?: string | string[] },
): Promise<{ real: boolean; realCount: number; total: number; votes: { real: boolean; reason: string }[] }>;

/** The attempt with the best mean score from 0 to 1; the earliest on a tie. */
declare function judgePanel<T>(
  attempts: T[],
  options?: Workflow.HelperOptions & { judges?: number; rubric?: string },
): Promise<
  { index: number; attempt: T; score: number; judgments: { score: number; reason: string }[] } | undefined
>;

/** Collects items until rounds bring nothing new. */
declare function loopUntilDry<T>(options: {
  round(index: number): Workflow.Awaitable<T[] | null | undefined>;
  key?(item: T): unknown;
  consecutiveEmpty?: number;
  maxRounds?: number;
}): Promise<T[]>;

declare function completenessCheck(
  task: unknown,
  results: unknown,
  options?: Workflow.HelperOptions,
): Promise<{ complete: boolean; missing: string[] } | null>;

/** The first result that `until` accepts, or else the last. */
declare function retry<T>(
  work: (index: number) => Workflow.Awaitable<T>,
  options?: { attempts?: number; until?(result: T): Workflow.Awaitable<boolean> },
): Promise<T>;

/** Repeats the work, with the validator's feedback, until the validator accepts it. */
declare function gate<T>(
  work: (feedback: string | undefined, index: number) => Workflow.Awaitable<T>,
  validator: (value: T) => Workflow.Awaitable<{ ok: boolean; feedback?: string }>,
  options?: { attempts?: number },
): Promise<{ ok: boolean; value: T; attempts: number }>;
