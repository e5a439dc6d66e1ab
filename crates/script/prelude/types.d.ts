// What passes between the prelude's modules, and between the prelude and Rust.

declare namespace Prelude {
  interface Budget {
    total: number | null;
    spent: number;
  }

  interface Setup {
    args?: unknown;
    budget: Budget;
    cwd: string;
    efforts: string[];
  }

  interface Meta {
    model: string | null;
    phases: { title: string; model: string | null }[];
  }

  interface Compiled {
    number: number;
    meta: Meta;
    bind(globals: object): () => Promise<unknown>;
  }

  interface Delivery {
    id: number;
    value: any;
    error: string | null;
    unanswered: boolean;
    tokens: number;
    budget: Budget;
  }

  type Load = (how: "name" | "path" | "source", text: string) => Compiled;

  /** What all the scripts of a run share. */
  interface Shared {
    setup: Setup;
    load: Load;
    call(request: object): Promise<Delivery>;
    log(line: string): void;
    phase(title: string): void;
    warn(message: string): void;
    swallow(where: string, error: unknown): void;
    /** Tells one execution of a script from another. */
    nextFrame(): number;
  }
}
