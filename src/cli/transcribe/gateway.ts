// How `transcribe` and `eval` find their gateway, which options they send it, and what they make of its refusals.
import { ListenError } from '../../client/node.js';
import { findDev } from '../dev/state.js';
import type { Format } from './formats.js';

export interface RequestFlags {
  readonly url?: string;
  readonly token?: string;
  readonly model?: string;
  readonly language?: string;
  readonly multichannel?: boolean;
  /** Each is KEY=VALUE. */
  readonly option?: readonly string[];
  readonly out?: string;
  readonly format: Format;
}

export interface GatewayAccess {
  readonly url: string;
  readonly token: string;
  readonly query: Readonly<Record<string, string | readonly string[]>>;
}

const MAKE_TOKEN = '"belay token --tenant ID" makes one';
const FIXES: Record<string, string> = {
  UNREACHABLE: 'check --url, or start a gateway with "belay dev"',
  INVALID_AUTH: MAKE_TOKEN,
  NO_TOKEN: MAKE_TOKEN,
};
/** The gateway's errors that are about one recording. Any other error would fail the next recording too. */
const ONE_RECORDING = new Set([
  ...['SESSION_TOO_LONG', 'BACKLOG_TOO_LONG', 'INTERNAL'],
  ...['TOO_LARGE', 'UNSUPPORTED_MEDIA', 'DATA-0000', 'BAD_REQUEST', 'INCOMPLETE'],
]);

export function gatewayFor({ url, token }: Partial<RequestFlags>): { url: string; token: string } {
  if (url && token) return { url, token };
  const dev = findDev(url);
  if (dev) return { url: url ?? dev.url, token: token || dev.token };
  const noToken = `no token for that gateway: give --token or set BELAY_TOKEN; ${MAKE_TOKEN}`;
  throw new ListenError(
    'NO_GATEWAY',
    url ? noToken : 'no gateway: start one with "belay dev", or give --url and --token',
  );
}

/** Throws, with advice, if the error is not caused by this one recording. */
export function throwIfFatal(error: unknown): void {
  if (error instanceof ListenError && !ONE_RECORDING.has(error.code)) {
    throw new Error([error.message, FIXES[error.code]].filter(Boolean).join('; '));
  }
}

/** The command decodes the audio itself, and sends it in a form of its own. */
const RESERVED: Readonly<Record<string, string>> = {
  encoding: 'the format is read from the file',
  sample_rate: 'the format is read from the file',
  channels: 'the format is read from the file',
  multichannel: 'use --multichannel',
  resume: 'the command resumes by itself',
  resumable: 'the command resumes by itself',
};

export function queryOf({ model, language, option = [] }: RequestFlags): Record<string, string | string[]> {
  const given = new Map<string, string[]>();
  for (const pair of option) {
    const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (!name) throw new Error(`--option ${pair}: expected KEY=VALUE, such as smart_format=true`);
    if (Object.hasOwn(RESERVED, name)) throw new Error(`--option ${name} cannot be set: ${RESERVED[name]}`);
    given.set(name, [...(given.get(name) ?? []), value]);
  }
  return { ...Object.fromEntries(given), ...(model && { model }), ...(language && { language }) };
}
