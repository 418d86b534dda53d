// How `transcribe` and `eval` find their gateway, which options they send it, and what they make of its refusals.
import { ListenError } from '../../client/node.js';
import { findDev } from '../dev/state.js';

export interface GatewayFlags {
  readonly url?: string;
  readonly token?: string;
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

class NoGatewayError extends Error {}

export function gatewayFor({ url, token }: GatewayFlags): { url: string; token: string } {
  if (url && token) return { url, token };
  const dev = findDev(url);
  if (dev) return { url: url ?? dev.url, token: token || dev.token };
  if (url) throw new NoGatewayError(`no token for that gateway: give --token or set BELAY_TOKEN; ${MAKE_TOKEN}`);
  throw new NoGatewayError('no gateway: start one with "belay dev", or give --url and --token');
}

/** Throws, with advice, if the error is not caused by this one recording. */
export function throwIfFatal(error: unknown): void {
  if (error instanceof NoGatewayError) throw error;
  if (error instanceof ListenError && !ONE_RECORDING.has(error.code)) {
    throw new Error([error.message, FIXES[error.code]].filter(Boolean).join('; '));
  }
}

export interface QueryFlags {
  readonly model?: string;
  readonly language?: string;
  /** Each is KEY=VALUE. */
  readonly option?: readonly string[];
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

export function queryOf({ model, language, option = [] }: QueryFlags): Record<string, string | string[]> {
  const given = new Map<string, string[]>();
  for (const pair of option) {
    const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (!name) throw new Error(`--option ${pair}: expected KEY=VALUE, such as smart_format=true`);
    if (Object.hasOwn(RESERVED, name)) throw new Error(`--option ${name} cannot be set: ${RESERVED[name]}`);
    given.set(name, [...(given.get(name) ?? []), value]);
  }
  return { ...Object.fromEntries(given), ...(model && { model }), ...(language && { language }) };
}
