import type { AudioLog } from './audio-log.js';
import type { SessionEvent } from './events.js';
import type { Spans } from './lengths.js';
import type { Marks } from './marks.js';
import type { SessionOptions } from './options.js';
import type { Sounds } from './sounds.js';
import type { Transcript } from './transcript.js';

/** The state of one session that lasts from its first sample to its last. */
export interface Parts {
  readonly options: SessionOptions;
  readonly spans: Spans;
  readonly log: AudioLog;
  readonly sounds: Sounds;
  readonly marks: Marks;
  readonly transcript: Transcript;
  emit(event: SessionEvent): void;
}
