// `belay dev`: a gateway in this process and its engine in a child, with no config file and no Redis.
import { existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { delimiter, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { configSchema, outboundOrigin, POOL_NAME } from '../../config/schema.js';
import { CALLSIGN } from '../../models/catalogue.js';
import { createLogger } from '../../telemetry/logger.js';
import { readSecrets } from '../../tenancy/secrets.js';
import { mintToken } from '../../tenancy/tokens.js';
import { chooseModel, chooseSpeakerModel, chooseVoiceModel, type DevModel } from '../models.js';
import { serve } from '../serve.js';
import { superviseEngine } from './engine.js';
import { announceDev, makeDevSecret, savedDevSecret } from './state.js';

interface DevOptions {
  readonly port: number;
  readonly model?: string;
  readonly speakerModel?: string;
  readonly cores?: number;
  readonly outboundAllow?: readonly string[];
}

const HOST = '127.0.0.1';
const TOKEN_SECONDS = 365 * 86_400;
const MAIN = fileURLToPath(new URL('../main.js', import.meta.url));
const SAMPLE = fileURLToPath(new URL('../../../samples/three-turns.wav', import.meta.url));

/** Serves until a signal comes. */
export async function runDev(options: DevOptions): Promise<void> {
  const { error } = outboundOrigin.array().optional().safeParse(options.outboundAllow);
  if (error) throw new Error(`--outbound-allow: ${error.issues[0]?.message}`);
  const secret = process.env.BELAY_SECRET || (savedDevSecret() ?? makeDevSecret());
  const secrets = readSecrets({ ...process.env, BELAY_SECRET: secret });
  const model = await chooseModel(options.model);
  const speakers = await chooseSpeakerModel(model, options.speakerModel);
  const [pools, voice] = await Promise.all([startPools(model, speakers, options.cores), chooseVoiceModel(model)]);
  const config = configSchema.parse({
    listen: { host: HOST, port: options.port },
    admin: { host: HOST, port: 0 },
    redis: { forgetful: true },
    pools,
    session: { drainTimeoutMs: 0, voiceModel: voice.file },
    outbound: { allow: options.outboundAllow },
    demo: true,
  });
  const log = createLogger('gateway', 'silent');
  const dev = { command: commandLine(), sample: shellPath(SAMPLE), client: clientSpecifier() };
  const { listener, adminPort, stopped } = await serve({ config, secrets, log, dev });
  const url = `http://${HOST}:${listener.port}`;
  announceDev({
    url,
    adminUrl: `http://${HOST}:${adminPort}`,
    token: await mintToken(secrets, { tenant: 'dev', ttlSeconds: TOKEN_SECONDS }),
  });

  const notice = `\n${CALLSIGN.name} is a test model. It knows only these ${CALLSIGN.words.length} words:`;
  const lines = [
    'Belay is running. Ctrl-C stops it.\n',
    `  Model      ${model.name}${model.why ? `, since ${model.why}` : ''}`,
    `  Turns by   ${voice.about}`,
    `  Speakers   by ${speakers.about}`,
    `  Demo page  ${url}/`,
    `  Live API   ws://${HOST}:${listener.port}/v1/listen`,
    `  Metrics    http://${HOST}:${adminPort}/metrics`,
    '  State      in memory: keys, revocations and usage are forgotten when it stops',
    ...(model.folder === CALLSIGN.folder ? [notice, ...wrap(CALLSIGN.words.join(' '))] : []),
    '\nTranscribe a sample, in another terminal:',
    `  ${dev.command} transcribe ${dev.sample}${listener.port === 8080 ? '' : ` --url ${url}`}`,
    '\nMake a token for your own client:',
    `  ${dev.command} token --tenant dev\n`,
  ];
  console.log(lines.join('\n'));
  // The log starts below the lines that a newcomer has to read.
  log.level = process.env.BELAY_LOG_LEVEL ?? 'info';
  await stopped;
}

/** Only an offline engine runs a speaker model, so a streaming pool gets a second one, which also takes its files. */
async function startPools(
  { name, folder }: DevModel,
  { file, streaming }: { file?: string | undefined; streaming: boolean },
  cores: number | undefined,
): Promise<object> {
  const start = async (...flags: string[]): Promise<{ backends: string[] }> => {
    const port = await superviseEngine([`--model=${folder}`, ...(cores ? [`--cores=${cores}`] : []), ...flags]);
    return { backends: [`ws://${HOST}:${port}`] };
  };
  const pool = POOL_NAME.test(name) ? name : 'default';
  const offline = file && start('--runtime=offline', `--speaker-model=${file}`);
  if (!offline || !streaming) return { [pool]: await (offline || start()) };
  const [own, helper] = await Promise.all([start(), offline]);
  return { [pool]: { ...own, files: 'offline-helper' }, 'offline-helper': helper };
}

/** How to run this same `belay` from another terminal in this folder. npm's own additions to PATH are not there. */
function commandLine(): string {
  const isThis = (path: string): boolean => existsSync(path) && realpathSync(path) === MAIN;
  const folders = (process.env.PATH ?? '').split(delimiter).filter((folder) => !folder.includes('node_modules'));
  if (folders.some((folder) => isThis(join(folder, 'belay')))) return 'belay';
  return isThis('node_modules/.bin/belay') ? 'npx belay' : `node ${shellPath(MAIN)}`;
}

/** The package's name is found in a clone and where it is installed, but not after a global install. */
function clientSpecifier(): string {
  try {
    createRequire(resolve('app.js')).resolve('belay-stt/client');
    return 'belay-stt/client';
  } catch {
    return new URL('../../client/node.js', import.meta.url).href.replaceAll("'", '%27');
  }
}

function shellPath(path: string): string {
  const near = relative('.', path);
  const shortest = near.startsWith('..') ? path : near;
  return /^[\w@./-]+$/.test(shortest) ? shortest : `'${shortest.replaceAll("'", `'\\''`)}'`;
}

const wrap = (text: string): string[] => (text.match(/\S.{0,90}(?= |$)/g) ?? []).map((line) => `  ${line}`);
