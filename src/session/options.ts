import type { SessionConfig } from '../config/schema.js';
import type { ActivityDetector } from '../contract/activity.js';
import type { WallMs } from '../contract/clocks.js';
import type { Policy } from '../contract/policy.js';
import type { Checkpoint, SessionEvent } from './events.js';

/** What a client may change while its session runs. */
export interface SessionSettings {
  /** Null for no endpoints, whether by a pause or by a lack of words. */
  readonly endpointingMs: number | null;
  /** For offline models. Without it, they detect the language. */
  readonly language?: string | undefined;
  /** True adds `clock` events. */
  readonly clock?: boolean | undefined;
}

export interface SessionOptions extends SessionSettings, Omit<SessionConfig, keyof SessionSettings> {
  readonly sampleRate: number;
  readonly detector: ActivityDetector;
  readonly policy: Policy;
  readonly utteranceEndMs: number | null;
  /** True adds `turnEnded` events. */
  readonly turnEnds?: boolean | undefined;
  readonly finalize: 'rotate' | 'flush';
  readonly gateSilence: boolean;
  /** The first audio is then that at its `replayFrom`. */
  readonly resume: Checkpoint | null;
}

/** The session's effects. Only `emit` may call back into the session. */
export interface SessionPorts {
  emit(event: SessionEvent): void;
  /** Sends a WebSocket ping. Only the answer to the newest one goes to `pong`. */
  pingClient(): void;
  /** Asks for one call of `wake` at this time, in place of any asked for before. */
  wakeAt(time: WallMs): void;
}
