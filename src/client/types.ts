// The client's public types, and its error. They name nothing from Node, the DOM or another package, so that any project can use them.

export type Encoding = 'linear16' | 'linear32' | 'mulaw' | 'alaw';

/** Raw, little-endian samples. They are copied, and may be split anywhere. */
export type Audio = ArrayBuffer | ArrayBufferView;

type QueryValue = string | number | boolean;

export interface ListenOptions {
  /** The gateway, as `https://stt.example.com` or `wss://stt.example.com`. */
  readonly url: string;
  /** A function is called before every connection, so a stream can outlive its tokens. */
  readonly token: string | (() => string | Promise<string>);
  /** Default `linear16`. */
  readonly encoding?: Encoding;
  /** Default 16,000. */
  readonly sampleRate?: number;
  /** Default 1. */
  readonly channels?: number;
  /**
   * Other options of `/v1/listen`, such as `model`, `language` and `smart_format`. A list repeats its option, as for
   * `keyterm` and `redact`. Interims are on by default.
   */
  readonly query?: Readonly<Record<string, QueryValue | readonly QueryValue[] | undefined>>;
  /** The most audio held for replay. Past it the stream fails, and never drops audio. Default 300, and at least 30. */
  readonly maxBufferedSeconds?: number;
  /** How long to keep trying after a connection is lost. Default 120,000. */
  readonly reconnectTimeoutMs?: number;
  /** How long a gateway may leave a handshake or a due answer unanswered. Default 10,000. */
  readonly responseTimeoutMs?: number;
}

/** Seconds from the stream's first sample, whatever connections came and went. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export interface Word extends Span {
  /** With its punctuation. */
  readonly text: string;
  readonly confidence: number;
  /** No space goes before it, as in Chinese or Japanese. */
  readonly joined: boolean;
  /** With `diarize=true`: who said it, from 0. */
  readonly speaker?: number;
}

/** Provisional text for the speech since the last final. It replaces the interim before it. */
export interface Interim extends Span {
  readonly type: 'interim';
  readonly text: string;
  readonly words: readonly Word[];
}

/** Settled text. Each final starts where the last one ended, and silence brings empty ones. */
export interface Final extends Span {
  readonly type: 'final';
  readonly text: string;
  readonly words: readonly Word[];
  /** The speaker's turn ended here. */
  readonly speechFinal: boolean;
  /** It answers the oldest unanswered `finalize()`. */
  readonly fromFinalize: boolean;
  /** The gateway's time from the Finalize, or the end of the turn, to this answer. */
  readonly latencyMs: number;
  /** The gateway stopped waiting for the recognizer, so the last words may be missing. */
  readonly truncated: boolean;
  /** Audio that no recognizer heard. */
  readonly gaps: readonly Span[];
  /** Which recognition gave the words. */
  readonly source: 'stream' | 'buffered' | 'second-pass' | 'fallback';
  readonly sessionId: string;
  readonly model: string;
}

export type ListenEvent =
  | Interim
  | Final
  | { readonly type: 'speechStarted'; readonly at: number }
  | { readonly type: 'utteranceEnd'; readonly lastWordEnd: number }
  /** An option had no effect. These come last. */
  | { readonly type: 'warning'; readonly parameter: string; readonly message: string }
  | { readonly type: 'connected' }
  | { readonly type: 'reconnecting'; readonly reason: string; readonly delayMs: number };

/** One transcription. Iterate over it once: the loop ends after `close()`, or throws a `ListenError`. */
export interface ListenStream extends AsyncIterable<ListenEvent> {
  /** Sends live audio, or holds it while there is no connection. Ignored once the stream has failed or been aborted. */
  send(audio: Audio): void;
  /** Sends a recording, at most a minute ahead of the finals. Resolves when all is sent, or the stream is over. */
  sendFrom(source: AsyncIterable<Audio> | Iterable<Audio>): Promise<void>;
  /** Asks for the text of all audio so far. Exactly one final answers it. */
  finalize(): void;
  /** There is no more audio. The remaining finals follow, and then the iteration ends. */
  close(): void;
  /** Stops now, without the remaining text. Leaving the loop early does the same. */
  abort(): void;
}

/** Why a stream ended early. Every final before it has been delivered. */
export class ListenError extends Error {
  override readonly name = 'ListenError';
  /** The gateway's `err_code`, or one of the client's: `UNREACHABLE`, `CONNECTION_LOST`, `BUFFER_FULL`, `NO_TOKEN`. */
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}
