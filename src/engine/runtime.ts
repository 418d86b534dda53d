// The seam between the engine's server, which knows sockets, and a runtime, which knows a wire format and a model.
import type { IncomingMessage } from 'node:http';
import type { WebSocket } from 'ws';
import type { Model } from '../models/model.js';
import type { EngineAnnouncement } from '../protocol/sherpa.js';
import type { OfflineAnnouncement } from '../protocol/sherpa-offline.js';
import type { Connection } from './connection.js';
import type { CoreFlags } from './cores.js';
import type { Scheduler } from './scheduler.js';

export type Announcement = EngineAnnouncement | OfflineAnnouncement;

export interface EngineRuntime {
  readonly announcement: Announcement;
  /** If the announced limit varies, the highest that it gets. A gateway may have admitted a call by an earlier one. */
  refusesAt?(): number;
  readonly decoder: { readonly hung: boolean; readonly failure: Promise<never>; readonly residentBytes: number };
  readonly scheduler: Scheduler<Connection>;
  connect(socket: WebSocket, request: IncomingMessage): Connection;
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
