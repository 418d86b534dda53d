// The seam between the engine's server, which knows connections, and a runtime, which knows a wire format and a model.
import type { Context } from '@opentelemetry/api';
import type { WebSocket } from 'ws';
import type { Model } from '../models/model.js';
import { DRAINING_PING, type EngineAnnouncement } from '../protocol/sherpa.js';
import type { OfflineAnnouncement } from '../protocol/sherpa-offline.js';
import type { CoreFlags } from './cores.js';

export type Announcement = EngineAnnouncement | OfflineAnnouncement;

export interface EngineRuntime {
  readonly announcement: Announcement;
  readonly cores: number;
  readonly decoder: { readonly hung: boolean; readonly failure: Promise<never>; readonly residentBytes: number };
  readonly scheduler: { readonly load: number };
  /** Serves an accepted socket until it ends, and then releases its slot. */
  serve(socket: WebSocket, upgrade: UpgradeOptions, slot: ConnectionSlot): void;
}

export interface RuntimeOptions extends CoreFlags {
  /** By default, what suits the model and the machine. */
  readonly maxActiveConnections?: number | undefined;
  readonly provider: string;
  readonly maxDecodeMs?: number;
  /** The file of the model that turns a voice into a vector. Only the offline runtime has one. */
  readonly speakerModel?: string | undefined;
}

/** What the decoding process needs to load a model. */
export interface RecognizerOptions<M extends Model = Model> {
  readonly model: M;
  readonly speakerModel?: string | undefined;
  readonly threads: number;
  readonly provider: string;
}

/** What a caller asked for in the headers of its upgrade request. */
export interface UpgradeOptions {
  readonly int16: boolean;
  readonly language: string | undefined;
  readonly lowPriority: boolean;
  /** The engine adds the silence that a streaming model needs. */
  readonly padded: boolean;
  /** Streaming results leave out what earlier ones said. */
  readonly onlyNew: boolean;
  readonly trace: Context;
}

const MAX_SILENT_HEARTBEATS = 3;

/** A connection's share of the engine's limit. It ends a peer that has gone, frozen or stopped reading. */
export class ConnectionSlot {
  draining = false;
  readonly release: () => void;
  readonly #socket: WebSocket;
  #silentHeartbeats = 0;

  constructor(socket: WebSocket, release: () => void) {
    this.#socket = socket;
    this.release = release;
    for (const sign of ['message', 'ping', 'pong']) socket.on(sign, () => this.keepAlive());
  }

  /** Call it when work was done for the connection. A socket that is paused meanwhile cannot show life by its pongs. */
  keepAlive(): void {
    this.#silentHeartbeats = 0;
  }

  drain(): void {
    this.draining = true;
    this.#socket.ping(DRAINING_PING);
  }

  heartbeat(): void {
    if (this.#silentHeartbeats++ >= MAX_SILENT_HEARTBEATS) this.#socket.terminate();
    else this.#socket.ping(this.draining ? DRAINING_PING : undefined);
  }
}
