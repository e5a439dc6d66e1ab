// pi SDK, one JSONL session file per agent, built-in read tool, streaming. Usage: BASE_URL N K WORK.
import { writeFileSync } from 'node:fs';
import process from 'node:process';

Object.assign(process.env, { PI_OFFLINE: '1', PI_SKIP_VERSION_CHECK: '1' });
const { createAgentSession, createExtensionRuntime, ModelRuntime, SessionManager, SettingsManager } = await import('@earendil-works/pi-coding-agent');

const [baseUrl, n, , work] = process.argv.slice(2), cwd = `${work}/cwd`;
const provider = { baseUrl, api: 'openai-completions', apiKey: 'dummy', models: [{ id: 'mock', contextWindow: 1e7 }] };
writeFileSync(`${work}/models.json`, JSON.stringify({ providers: { mock: provider } }));
const modelRuntime = await ModelRuntime.create({ authPath: `${work}/auth.json`, modelsPath: `${work}/models.json` });
const settingsManager = SettingsManager.inMemory({ compaction: { enabled: false } });

const noDiscovery = () => {
  const extensions = { extensions: [], errors: [], runtime: createExtensionRuntime() };
  return {
    getExtensions: () => extensions, getSystemPrompt: () => 'You read files.', getSystemPromptSource: () => undefined,
    getSkills: () => ({ skills: [], diagnostics: [] }), getPrompts: () => ({ prompts: [], diagnostics: [] }),
    getThemes: () => ({ themes: [], diagnostics: [] }), getAgentsFiles: () => ({ agentsFiles: [] }),
    getAppendSystemPrompt: () => [], getAppendSystemPromptSources: () => [], extendResources() {}, async reload() {},
  };
};

await Promise.all(Array.from({ length: +n }, async (_, i) => {
  const { session } = await createAgentSession({
    cwd, agentDir: work, modelRuntime, settingsManager, model: modelRuntime.getModel('mock', 'mock'), thinkingLevel: 'off',
    resourceLoader: noDiscovery(), tools: ['read'],
    sessionManager: SessionManager.create(cwd, `${work}/state/${i}`),
  });
  await session.prompt(`Task ${i}`);
  const last = session.messages.at(-1);
  const isDone = last?.role === 'assistant' && last.content[0]?.type === 'text' && last.content[0].text === 'All done.';
  if (!isDone) throw new Error(JSON.stringify(last));
  session.dispose();
}));
