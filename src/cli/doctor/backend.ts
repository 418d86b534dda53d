import { resolve } from 'node:path';
import { announcementOf, examineOffline, examineStreaming } from '../../backend/canary/canary.js';
import { measureGrid, measureTail, stockRuntime } from '../../backend/canary/probe.js';
import { type CanarySpec, type Profile, readClip } from '../../backend/canary/spec.js';
import { backendId } from '../../backend/servers/backend.js';
import { BackendFault, withConnection } from '../../backend/wire/connection.js';
import { dialSocket } from '../../backend/wire/dial.js';
import type { EngineAnnouncement } from '../../protocol/sherpa.js';
import type { OfflineAnnouncement } from '../../protocol/sherpa-offline.js';

/** A place to start from, for a server that announces no limit. */
const SUGGESTED_CONNECTIONS = { streaming: 16, offline: 4 } as const;
const UNLIMITED = { maxActiveConnections: Number.MAX_SAFE_INTEGER, serverPaddingMs: null };

interface Options {
  readonly clip?: string;
  readonly sampleRate: number;
}

/** Measures a backend, and gives the YAML for a pool of its kind. */
export async function describeBackend(url: string, options: Options): Promise<string> {
  if (!/^wss?:\/\//i.test(url) || !URL.canParse(url)) {
    throw new Error(`${url} is not a WebSocket address: give one such as ws://127.0.0.1:6006, or --config FILE`);
  }
  return poolBlock(url, options).catch((error) => {
    if (!(error instanceof BackendFault)) throw error;
    const advice = error.kind === 'died' ? ': check the address, and that the server is running' : '';
    throw new Error(`${backendId(url)}: ${error.message}${advice}`);
  });
}

interface Findings {
  readonly profile: Profile;
  readonly speed: string;
  readonly notes: readonly string[];
  readonly settings: readonly string[];
}

async function poolBlock(url: string, options: Options): Promise<string> {
  const announced = await withConnection(dialSocket(url), async (connection) => announcementOf(connection));
  const runtime = announced?.runtime ?? (await withConnection(dialSocket(url), stockRuntime));
  const { profile, speed, notes, settings } =
    announced?.runtime === 'offline' || (!announced && runtime === 'offline')
      ? await offlineFindings(url, options, announced)
      : await streamingFindings(url, options, announced);

  const limit = announced
    ? profile.capacity
    : `${SUGGESTED_CONNECTIONS[runtime]} # not measured: set it by a load test`;
  const block = [`backends: [${JSON.stringify(url)}]`, `maxActiveConnections: ${limit}`, ...settings];
  return [
    `# flavour: ${profile.flavour.id} (${profile.flavour.name}), ${speed}`,
    ...(announced ? ['# An engine announces its limit and timing, so only `backends` is needed.'] : []),
    ...notes.map((note) => `# ${note}`),
    'pools:',
    '  default:',
    ...block.map((line) => `    ${line}`),
  ].join('\n');
}

async function streamingFindings(url: string, options: Options, announced?: EngineAnnouncement): Promise<Findings> {
  const { clip } = options;
  const grid = await measureGrid(url, options.sampleRate, announced);
  const { sampleRate } = grid;
  const toMs = (samples: number): number => (samples * 1000) / sampleRate;
  const timing = { sampleRate, chunkMs: toMs(grid.chunk), windowMs: toMs(grid.window) };
  const spec: CanarySpec = { pool: { ...timing, ...UNLIMITED }, runtime: () => 'streaming' };
  const { profile, lagMs } = await withConnection(dialSocket(url), (opened) =>
    examineStreaming(opened, spec, announced),
  );
  const heard = clip && (await measureTail(url, grid, await readClip(clip, sampleRate)));
  const pads = profile.flavour.paddingMs === 'counted' && profile.countedPadding > 0;
  return {
    profile,
    speed: `${Math.ceil(lagMs)} ms for a chunk`,
    notes: pads ? ['It pads after Done, which slows every Finalize: start it with --end-tail-padding=0.'] : [],
    settings: [
      ...Object.entries(timing).map(([key, value]) => `${key}: ${value}`),
      heard
        ? `tailMs: ${Math.ceil(toMs(heard.tail) / 10) * 10} # from one clip: try several, and keep the largest`
        : `tailMs: ${toMs(profile.timing.tail)} # not measured: run again with --clip FILE`,
      ...(heard ? [canaryLine(clip, heard.text)] : []),
    ],
  };
}

async function offlineFindings(url: string, options: Options, announced?: OfflineAnnouncement): Promise<Findings> {
  const sampleRate = announced?.sampleRate ?? options.sampleRate;
  const clip = options.clip === undefined ? undefined : { samples: await readClip(options.clip, sampleRate) };
  const spec: CanarySpec = { pool: { sampleRate, ...UNLIMITED }, clip, runtime: () => 'offline' };
  const { profile, lagMs, text } = await withConnection(dialSocket(url), (opened) =>
    examineOffline(opened, spec, announced),
  );
  if (clip && !text)
    throw new BackendFault('broken', 'it hears no words in the clip: use clear speech in its language');
  return {
    profile,
    speed: `${Math.ceil(lagMs)} ms for ${clip ? 'the clip' : 'its canary'}`,
    notes: announced?.languages ? [`Languages: ${announced.languages.join(' ')}`] : [],
    settings: [
      'runtime: offline',
      `sampleRate: ${sampleRate}`,
      ...(options.clip ? [canaryLine(options.clip, text)] : []),
    ],
  };
}

function canaryLine(clip: string, text: string): string {
  return `canary: { clip: ${JSON.stringify(resolve(clip))}, text: ${JSON.stringify(text)} }`;
}
