import type { SessionConfig } from '../config/schema.js';
import type { ActivityDetector } from '../contract/activity.js';
import type { WallMs } from '../contract/clocks.js';
import type { LegRequest } from '../contract/leg.js';
import type { Checkpoint, SessionEvent } from './events.js';

export interface SessionOptions
  extends Pick<
    SessionConfig,
    'replayWindowMs' | 'stallMs' | 'finalizeTimeoutMs' | 'idleTimeoutMs' | 'maxBacklogMs' | 'outageTimeoutMs'
  > {
  readonly sampleRate: number;
  readonly detector: ActivityDetector;
  /** False for a file: nobody is pinged, nothing idles, and only an outage cuts the wait for an answer short. */
  readonly live: boolean;
  /** Null turns off endpoints and their fallbacks. */
  readonly endpointingMs: number | null;
  readonly utteranceEndMs: number | null;
  readonly finalize: 'rotate' | 'flush';
  readonly gateSilence: boolean;
  /** The first audio is then that at its `replayFrom`. */
  readonly resume: Checkpoint | null;
}

/** The session's effects. Only `emit` may call back into the session. */
export interface SessionPorts {
  /** Asks for a leg, to be given to `legOpened` however long that takes. */
  openLeg(request: LegRequest): void;
  emit(event: SessionEvent): void;
  /** Sends a WebSocket ping, whose pong goes to `pong`. */
  pingClient(): void;
  /** Asks for one call of `wake` at this time, in place of any asked for before. */
  wakeAt(time: WallMs): void;
}
