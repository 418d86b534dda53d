// Reads a gateway's config file into the `Config` of `schema.ts`, which holds every key with its default and its
// description. A mistake becomes one line that gives its place in the file and how to mend it.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import stripJsonComments from 'strip-json-comments';
import { type Document, isNode, LineCounter, parseDocument } from 'yaml';
import type { z } from 'zod';
import { parseUnquoting } from './quoted-values.js';
import { type Config, configSchema } from './schema.js';

type Path = readonly PropertyKey[];

/** Takes YAML or JSON. */
export function loadConfig(file: string, env: NodeJS.ProcessEnv = process.env): Config {
  const lines = new LineCounter();
  // YAML counts a lone CR as a line end, and the parser does not.
  const text = readText(file).replace(/\r\n?/g, '\n');
  // JSON is YAML, but for the comments that editors allow in it.
  const source = /\.jsonc?$/i.test(file) ? stripJsonComments(text) : text;
  const document = parseDocument(source, { lineCounter: lines, merge: true, prettyErrors: false, stringKeys: true });
  const [syntax] = document.errors;
  if (syntax)
    throw pasteFault(file, source) ?? new Error(`${file}:${lines.linePos(syntax.pos[0]).line}: ${syntax.message}`);

  const locate = (path: Path): string => {
    const node = document.getIn(path, true);
    if (isNode(node) && node.range) return `${file}:${lines.linePos(node.range[0]).line}`;
    return path.length > 1 ? locate(path.slice(0, -1)) : file;
  };
  const parsed = parseUnquoting(configSchema, settingsOf(document, file));
  if (!parsed.success) {
    const pasted = pasteFault(file, source);
    if (pasted) throw pasted;
    // A misspelt key also leaves a required one missing, and the spelling is the cause.
    const { issues } = parsed.error;
    const { path, message } = describeIssue(issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0]);
    throw new Error(`${locate(path)}: ${path.length > 0 ? `${path.join('.')}: ` : ''}${message}`.replace(/\s+/g, ' '));
  }
  return complete(parsed.data, dirname(file), env);
}

/** As `loadConfig`, for a gateway with calls to serve: a file with thousands of tenants takes a second to parse. */
export async function loadConfigInThread(file: string): Promise<Config> {
  const [json] = await once(new Worker(new URL(import.meta.url), { workerData: { configFile: file } }), 'message');
  return JSON.parse(json);
}

// That thread runs this file. It sends JSON, which is quicker to take in than a cloned object.
if (workerData?.configFile) parentPort?.postMessage(JSON.stringify(loadConfig(workerData.configFile)));

/** Finds what was pasted in from a web page by mistake, for which the parser's own messages name other causes. */
function pasteFault(file: string, source: string): Error | undefined {
  for (const [index, line] of source.split('\n').entries()) {
    const place = `${file}:${index + 1}`;
    if (line.startsWith('```')) return new Error(`${place}: this line is a Markdown code fence: remove it`);
    if (/^[^#"']*\u00a0/.test(line)) return new Error(`${place}: this line has a no-break space: type a plain one`);
  }
  return undefined;
}

function readText(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') throw new Error(`${file} is not UTF-8 text: save it as UTF-8`);
    if (code === 'ENOENT') throw new Error(`${file} does not exist: give --config the path of a YAML or JSON file`);
    if (code === 'EISDIR') throw new Error(`${file} is a folder: give --config the path of a YAML or JSON file`);
    throw new Error(`cannot read ${file}: ${message}`);
  }
}

function settingsOf(document: Document, file: string): unknown {
  try {
    // A section whose every line is commented out reads as null, and means the same as no section.
    return document.toJS({ reviver: (_key, value) => value ?? undefined }) ?? {};
  } catch (error) {
    throw new Error(`${file}: ${(error as Error).message}`);
  }
}

function describeIssue(issue: z.core.$ZodIssue | undefined): { path: Path; message: string } {
  const path = issue?.path ?? [];
  if (issue?.code === 'unrecognized_keys') {
    return { path: [...path, ...issue.keys.slice(0, 1)], message: 'unknown key: correct its spelling or remove it' };
  }
  if (issue?.code === 'invalid_key') return { path, message: issue.issues[0]?.message ?? issue.message };
  if (issue?.code === 'invalid_type' && issue.input === undefined) return { path, message: 'is required: add it' };
  return { path, message: issue?.message ?? 'invalid' };
}

function complete(config: Config, folder: string, env: NodeJS.ProcessEnv): Config {
  const { tls } = config.listen;
  if (tls) config.listen.tls = { certFile: resolve(folder, tls.certFile), keyFile: resolve(folder, tls.keyFile) };
  for (const { canary } of Object.values(config.pools)) {
    if (canary) canary.clip = resolve(folder, canary.clip);
  }
  if (env.BELAY_REDIS_URL) config.redis.url = env.BELAY_REDIS_URL;
  return config;
}
