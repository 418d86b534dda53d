// The two ends of a transcription: where its audio waits, and where its results go.
import type { BelayError } from '../../protocol/errors.js';
import type { SessionEvent } from '../../session/events.js';

export interface TranscriptionClient {
  event(event: SessionEvent, channel: number): void;
  /** The last call. Null means that `close()` was honoured in full. */
  ended(error: BelayError | null): void;
  ping?(): void;
  /** Whether ending with this error leaves it no text, so that its usage is taken back. */
  refunds?(error: BelayError): boolean;
  /** Results that it has not yet taken, and its socket's buffer. They count against the budgets. */
  readonly heldBytes?: number;
  /** It closes this transcription only to go on with another, so more words may follow the last. */
  readonly moving?: boolean;
  /** It can go on at another gateway from any final. */
  readonly resumable?: boolean;
}

/** Live audio that has come and has not yet reached the channels. */
export interface AudioQueue {
  /** They count against the budgets. */
  readonly queuedBytes: number;
  /** The length of each channel of all the audio that has come, decoded or not. It is an estimate for a container. */
  readonly arrivedSamples: number;
  /** Hands over the audio that it holds back to save work. This is called before every other input. */
  flushBatch(): void;
}
