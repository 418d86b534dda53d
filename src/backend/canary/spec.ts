import { createReadStream } from 'node:fs';
import { decodeFile } from '../../audio/files/decode.js';
import type { Runtime } from '../../config/pool-links.js';
import type { PoolConfig } from '../../config/schema.js';
import { joinSamples } from '../../contract/activity.js';
import type { LegTiming } from '../../contract/leg.js';
import { CANARY_CLIP, hearsCanaryClip } from '../../models/identity.js';
import type { EngineAnnouncement } from '../../protocol/sherpa.js';
import type { OfflineAnnouncement } from '../../protocol/sherpa-offline.js';
import { BackendFault } from '../wire/connection.js';
import type { OfflineFlavour, StreamingFlavour } from '../wire/flavours.js';

const ROUTING = ['backends', 'dns', 'aliases', 'secondPass', 'fallback', 'files'] as const;
/** The settings that a running pool can take at a reload. When any other changes, every backend is tested anew. */
export const ADJUSTABLE_SETTINGS = [...ROUTING, 'finalize', 'gateSilence', 'reserveSlots', 'runtime'] as const;

interface Clip {
  readonly samples: Int16Array;
  /** Without it, any text passes. */
  readonly text?: string;
  /** It is Belay's own, in English, and was not chosen for this model. */
  readonly bundled?: true;
}

/** What a pool requires of a backend. */
export interface CanarySpec {
  readonly pool: Omit<PoolConfig, (typeof ADJUSTABLE_SETTINGS)[number]>;
  readonly clip?: Clip | undefined;
  /** Takes the runtime that a backend announced, and gives the pool's. A stock server announces none. */
  runtime(announced: Runtime | undefined): Runtime;
}

/** Rejects when the pool's clip cannot be read. */
export async function canaryClip({ canary, sampleRate }: PoolConfig): Promise<CanarySpec['clip']> {
  return canary && { samples: await readClip(canary.clip, sampleRate), text: canary.text };
}

/** The pool's own clip, or else the bundled one if the model is known to hear it. With neither, silence is sent. */
export async function clipFor({ clip, pool }: CanarySpec, model: string | undefined): Promise<Clip | undefined> {
  if (clip || model === undefined || !hearsCanaryClip(model)) return clip;
  return { samples: await readClip(CANARY_CLIP.path, pool.sampleRate), text: CANARY_CLIP.text, bundled: true };
}

export function checkHeard(clip: Clip | undefined, heard: string): void {
  if (clip?.text === undefined) return;
  const letters = lettersAndDigits(heard);
  const words = clip.text.split(' ').map(lettersAndDigits);
  // A sound model may miss a word of the bundled clip. A broken one writes nothing, or nonsense.
  const passed = clip.bundled
    ? words.filter((word) => letters.includes(word)).length >= words.length / 2
    : letters === words.join('');
  if (passed) return;
  throw new BackendFault('broken', "it does not hear the canary's text in its clip: check its model and runtime");
}

/** Letters and digits alone, so that a canary's text need not match the model's case or punctuation. */
export function lettersAndDigits(text: string): string {
  return text
    .toUpperCase()
    .normalize('NFKD')
    .replace(/[^\p{L}\p{N}]/gu, '');
}

/** What a canary has learnt about a backend. */
export type Profile = StreamingProfile | OfflineProfile;

interface CommonProfile<Announcement> {
  readonly capacity: number;
  /** What an engine has said of itself. A stock server says nothing. */
  readonly announced: Announcement | undefined;
  /** The same, as sent. A different one means that another server has taken its address. */
  readonly announcement: string | undefined;
}

export interface StreamingProfile extends CommonProfile<EngineAnnouncement> {
  readonly runtime: 'streaming';
  readonly flavour: StreamingFlavour;
  readonly timing: LegTiming;
  /** Zeros after `Done` by the count of results. It can exceed `timing.serverPadding`, which has to be certain. */
  readonly countedPadding: number;
}

export interface OfflineProfile extends CommonProfile<OfflineAnnouncement> {
  readonly runtime: 'offline';
  readonly flavour: OfflineFlavour;
}

/** A stock server may be running Whisper, which drops audio past 29.5 s. */
export const maxJobMs = (profile?: OfflineProfile): number => profile?.announced?.maxJobMs ?? 28_000;

const MAX_CLIP_SECONDS = 30;

/** Reads a short recording, for a canary or the doctor. */
export async function readClip(path: string, sampleRate: number): Promise<Int16Array> {
  const blocks: Int16Array[] = [];
  try {
    const options = { sampleRate, maxSeconds: MAX_CLIP_SECONDS };
    for await (const block of decodeFile(createReadStream(path), options)) blocks.push(block);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code === 'ENOENT' ? 'there is no such file' : message;
    throw new Error(`cannot use the clip ${path} (${cause}): name a recording of at most ${MAX_CLIP_SECONDS} s`);
  }
  return joinSamples(blocks);
}
