import { AudioError, type AudioErrorKind } from '../audio/format.js';
import { Pools } from '../backend/pools.js';
import type { Config } from '../config/schema.js';
import { Outbound } from '../outbound/outbound.js';
import { BelayError, type ErrorCode } from '../protocol/errors.js';
import type { Logger } from '../telemetry/logger.js';
import type { Telemetry } from '../telemetry/telemetry.js';
import type { Secrets } from '../tenancy/secrets.js';
import type { Tenancy } from '../tenancy/tenancy.js';
import type { SileroProcess } from '../voice/silero-process.js';
import { GatewayMetrics } from './observe/metrics.js';
import { MessageBuffers } from './socket/message-buffers.js';
import { Budget } from './streams/budget.js';

/** A request that is being transcribed, live or from a file. */
export interface OpenStream {
  readonly pool: string;
  /** Ends it, with as much of its text as the cause allows. */
  fail(cause: unknown): void;
}

/** Paths for the demo page's examples, as typed in the folder where `belay dev` runs. */
interface DevPaths {
  readonly command: string;
  /** A WAV file, quoted for a shell. */
  readonly sample: string;
  /** The client library's module specifier. */
  readonly client: string;
}

export type GatewayOptions = Pick<Services, 'config' | 'secrets' | 'log' | 'dev' | 'voiceModel'>;

/** The parts of a running gateway, which its routes share. */
export class Services {
  /** A reload replaces it, so read it anew for each request. */
  config: Config;
  draining = false;
  readonly secrets: Secrets;
  readonly log: Logger;
  /** False unless this is `belay dev`. No config file can say so. */
  readonly dev: DevPaths | false;
  /** Null without `session.voiceModel`. */
  readonly voiceModel: SileroProcess | null;
  readonly telemetry: Telemetry;
  readonly tenancy: Tenancy;
  readonly pools: Pools;
  readonly budget: Budget;
  readonly metrics: GatewayMetrics;
  readonly messageBuffers = new MessageBuffers(() => this.config.limits.maxBufferedMiB);
  readonly outbound = new Outbound(() => this.config.outbound.allow);
  readonly streams = new Set<OpenStream>();

  constructor({ config, secrets, log, dev, voiceModel }: GatewayOptions, telemetry: Telemetry, tenancy: Tenancy) {
    this.config = config;
    this.secrets = secrets;
    this.log = log;
    this.dev = dev;
    this.voiceModel = voiceModel;
    this.telemetry = telemetry;
    this.tenancy = tenancy;
    this.pools = new Pools(tenancy.slots, log);
    this.budget = new Budget(config.limits.maxBufferedMiB);
    this.metrics = new GatewayMetrics(Object.keys(config.pools));
  }
}

export const leaving = (): BelayError => new BelayError('DRAINING', 'this gateway is shutting down: connect again');

const AUDIO_CODES: Record<AudioErrorKind, ErrorCode> = {
  undecodable: 'DATA-0000',
  unsupported: 'UNSUPPORTED_MEDIA',
  'too-large': 'TOO_LARGE',
};

/** What to tell a client about something thrown. A fault of our own goes to the log, and the client gets no detail. */
export function toClientError(thrown: unknown, log: Logger): BelayError {
  if (thrown instanceof BelayError) return thrown;
  if (thrown instanceof AudioError) return new BelayError(AUDIO_CODES[thrown.kind], thrown.message);
  // The stack alone, since an error's other fields may hold what the client sent (G11).
  log.error({ stack: thrown instanceof Error ? thrown.stack : String(thrown) }, 'internal error');
  return new BelayError('INTERNAL', "the gateway failed; its log has the cause under this request's id");
}
