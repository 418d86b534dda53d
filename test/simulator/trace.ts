import type { SessionEvent } from '../../src/session/events.js';
import type { Scenario } from './scenario.js';

export interface LegRecord {
  /** The client position of each sample that it was sent, or -1 for a zero. */
  sent: number[];
  /** How many of those it answered for. */
  decoded: number;
  mostUnanswered: number;
  sentAfterEnd: boolean;
  closed: boolean;
}

export interface JobRecord {
  /** The client's audio that it was sent. */
  start: number;
  end: number;
  priority: string;
  outcome: 'running' | 'decoded' | 'skipped' | 'failed' | 'cancelled';
  /** How many of its session's jobs were running once it had begun. */
  alongside: number;
}

/** What a run leaves for the checkers. */
export interface Trace {
  scenario: Scenario;
  /** As the client received them. */
  events: SessionEvent[];
  /** The legs of each gateway that served the session, in order. */
  legs: LegRecord[][];
  jobs: JobRecord[];
  /** A leg was asked for while another was open or asked for. */
  legsOverlapped: boolean;
  slackMisled: boolean;
  /** The most audio that was held before the decoded position, in samples. */
  mostRetained: number;
  /** The longest that the open segment grew, in samples. */
  longestSegment: number;
  metered: number;
}
