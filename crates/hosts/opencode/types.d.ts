// As much of OpenCode and of Node as the plugin uses.

interface Part {
  type: string;
  text?: string;
}

interface PluginInput {
  directory: string;
  client: {
    session: {
      get(request: { path: { id: string } }): Promise<{ data?: { parentID?: string } }>;
      messages(request: { path: { id: string } }): Promise<{ data?: { info: { role: string }; parts: Part[] }[] }>;
    };
  };
}

interface HookOutput {
  additionalContext?: string;
  permissionDecision?: "deny";
  permissionDecisionReason?: string;
}

declare const process: { env: Record<string, string | undefined> };

declare module "node:child_process" {
  export function spawnSync(
    program: string,
    words: string[],
    options: { input: string; env: typeof process.env; encoding: "utf8"; timeout: number },
  ): { status: number | null; stdout: string };
}
