// What a client format and the gateway say to each other. A live format is one `LiveProtocol` in the route table. It
// turns a handshake into a `StreamRequest`, and once that is admitted its `LiveDialect` translates in both directions:
// text messages into commands, and a session's events into messages. The gateway does all the rest.

import type { Hash } from 'node:crypto';
import type { z } from 'zod';
import type { DeclaredFormat } from '../audio/format.js';
import type { Warning } from '../protocol/common.js';
import type { BelayError } from '../protocol/errors.js';
import type { ForcedOptions, TextOptions } from '../protocol/text-options.js';
import type { Checkpoint, SessionEvent } from '../session/events.js';
import type { ErrorShape } from './errors.js';

/** What a client asks for, whatever its dialect. */
export interface StreamRequest {
  readonly model?: string | undefined;
  readonly language?: string | undefined;
  /** With no `language`, it is detected. Otherwise it would be the pool's default. */
  readonly detectLanguage?: boolean;
  readonly format: DeclaredFormat;
  /** How many channels to transcribe, each by itself. Without it, the audio is mixed into one. */
  readonly channelCount?: number | undefined;
  /** Null turns endpoints off. Without it, the configured default applies. */
  readonly endpointingMs?: number | null | undefined;
  readonly utteranceEndMs?: number | undefined;
  /** The dialect times its own turns, by `clock` events. */
  readonly clock?: boolean | undefined;
  /** The dialect tells of a turn's end before its text, by `turnEnded` events. */
  readonly turnEnds?: boolean;
  /** Overrides the configured idle timeout. */
  readonly idleTimeoutMs?: number;
  /** A sealed checkpoint to go on from. */
  readonly resume?: string | undefined;
  /** After a `move`: the last checkpoint of the socket's previous stream, from which redaction continues. */
  readonly after?: Checkpoint | undefined;
  /** A draining gateway may close the stream at any final. */
  readonly resumable?: boolean;
  /** The client shows interims. */
  readonly interims?: boolean;
  /** False turns a pool's second pass off. */
  readonly secondPass?: boolean;
  /** Gives each word a speaker: the channel that it is on, or the voice that a speaker model hears. */
  readonly diarize?: 'channel' | 'voice' | undefined;
  /** For each name that a speaker may have, windows of that voice. */
  readonly knownSpeakers?: ReadonlyMap<string, readonly Int16Array[]> | undefined;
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
  /** Ends this stream and goes on, on the same socket, with one that is admitted for `request`. */
  | { readonly type: 'move'; readonly request: StreamRequest }
  | { readonly type: 'format'; readonly format: DeclaredFormat }
  | { readonly type: 'configure'; readonly settings: StreamSettings }
  /** `compose` runs in order with the other commands, so it sees the stream as the earlier ones left it. */
  | { readonly type: 'reply'; compose(): readonly string[] };

/** One WebSocket's messages, to and from a session. */
export interface LiveDialect {
  /** The gateway feeds every byte of audio to this hash. */
  readonly audioHash?: Hash;
  /** Binary frames are the audio, unless this is set. It answers a binary frame, and lets text messages be long. */
  readonly audioInText?: { readonly maxFrameBytes: number; refuseBinary(): readonly Command[] };
  /** What counts as a `keepAlive` in a protocol that has no such message. For `pong`, the gateway pings the client. */
  readonly keptAliveBy?: 'ping' | 'pong';
  /** The messages that the server opens with. */
  opening?(): readonly string[];
  /** Called after a `move` with the new stream. Gives the messages that tell the client of it. */
  moved?(stream: StreamFacts): readonly string[];
  /** Is given each text message. A `BelayError` thrown here ends the stream. */
  read(text: string): readonly Command[];
  /** A client that reads slowly is not given an interim that a later event has replaced. */
  render(event: SessionEvent, channel: number): readonly string[];
  /** The last messages of a stream that the client closed. `audioChannels` counts them before any mixing. */
  closing?(audioChannels: number): readonly string[];
  /** The last messages of a stream that ends with an error. */
  failing?(error: BelayError): readonly string[];
}

/** The pools that a tenant may ask for, and the options that it must have. */
export interface Offer {
  readonly pools: {
    /** Prefers the pools that pass `mayUse`. It throws if none serves the language. */
    choose(model?: string, language?: string, mayUse?: (pool: string) => boolean): { readonly name: string };
  };
  mayUse(pool: string): boolean;
  /** What the tenant always gets, whatever it asks for. */
  readonly forced: ForcedOptions;
}

export interface Handshake<Query> extends Offer {
  readonly query: Query;
  /** The verified claims of the client's token. An API key has none. */
  readonly claims: Readonly<Record<string, unknown>>;
  readonly idleTimeoutMs: number;
}

export interface LiveProtocol<Query = unknown> {
  readonly path: string;
  readonly summary: string;
  readonly query: z.ZodType<Query>;
  /** What the server sends. */
  readonly messages: z.ZodType;
  /** The error format for a refused handshake. Deepgram's by default. */
  readonly errors?: ErrorShape;
  /** Refuses by throwing a `BelayError`. `open` is called once `request` has been admitted. */
  negotiate(handshake: Handshake<Query>): { readonly request: StreamRequest; open(stream: StreamFacts): LiveDialect };
}
