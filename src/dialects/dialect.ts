// What a client format and the gateway say to each other.

import type { Hash } from 'node:crypto';
import type { DeclaredFormat } from '../audio/format.js';
import type { Warning } from '../protocol/common.js';
import type { BelayError } from '../protocol/errors.js';
import type { TextOptions } from '../protocol/text-options.js';
import type { Checkpoint, SessionEvent } from '../session/events.js';

/** What a client asks for, whatever its dialect. */
export interface StreamRequest {
  readonly model?: string | undefined;
  readonly language?: string | undefined;
  readonly format: DeclaredFormat;
  /** How many channels to transcribe, each by itself. Without it, the audio is mixed into one. */
  readonly channelCount?: number | undefined;
  /** Null turns endpoints off. Without it, the configured default applies. */
  readonly endpointingMs?: number | null | undefined;
  readonly utteranceEndMs?: number | undefined;
  /** The dialect times its own turns, by `clock` events. */
  readonly clock?: boolean | undefined;
  /** In place of the configured one. */
  readonly idleTimeoutMs?: number;
  /** A sealed checkpoint to go on from. */
  readonly resume?: string | undefined;
  /** A draining gateway may close the stream at any final. */
  readonly resumable?: boolean;
  /** The client shows interims. */
  readonly interims?: boolean;
  /** False turns a pool's second pass off. */
  readonly secondPass?: boolean;
  readonly task?: 'translate' | undefined;
  readonly text?: TextOptions | undefined;
}

/** What a client may change while its stream runs. A field that is left out stays as it is. */
export type StreamSettings = Pick<StreamRequest, 'endpointingMs' | 'clock' | 'language' | 'text'>;

/** What a dialect may tell its client about an admitted stream. */
export interface StreamFacts {
  readonly id: string;
  readonly pool: string;
  /** The rate that the positions in events count at. */
  readonly sampleRate: number;
  readonly startedAtMs: number;
  /** How many channels are transcribed, each by itself. Audio that is mixed counts as one. */
  readonly channelCount: number;
  /** How much audio has come, on the session's clock. */
  readonly audioSeconds: number;
  /** The options that have had no effect. */
  readonly warnings: readonly Warning[];
  seal(checkpoint: Checkpoint): string;
}

/** One thing that a client asks for. Each takes effect once all the audio before it has reached the session. */
export type Command =
  | { readonly type: 'audio'; readonly bytes: Uint8Array }
  /** Without a channel, it is for all of them. */
  | { readonly type: 'finalize'; readonly channel?: number | undefined }
  | { readonly type: 'keepAlive' | 'close' }
  | { readonly type: 'format'; readonly format: DeclaredFormat }
  | { readonly type: 'configure'; readonly settings: StreamSettings }
  /** `compose` runs at the command's turn, so it sees the stream as the earlier commands left it. */
  | { readonly type: 'reply'; compose(): readonly string[] };

/** One WebSocket's messages, to and from a session. */
export interface LiveDialect {
  /** Is given every byte of audio. */
  readonly audioHash?: Hash;
  readonly maxFrameBytes?: number;
  /** A WebSocket ping from the client counts as a `keepAlive`. */
  readonly pingsKeepAlive?: boolean;
  /** The messages that the server opens with. */
  opening?(): readonly string[];
  /** The frame is valid only during the call. A `BelayError` thrown here ends the stream. */
  read(frame: Uint8Array, binary: boolean): readonly Command[];
  /** A client that reads slowly is not given an interim that a later event has replaced. */
  render(event: SessionEvent, channel: number): readonly string[];
  /** The last messages of a stream that the client closed. `audioChannels` counts them before any mixing. */
  closing?(audioChannels: number): readonly string[];
  /** The last messages of a stream that ends with an error. */
  failing?(error: BelayError): readonly string[];
}
