// Ties a channel's recognition to the pools that serve it.

import { type JobsOptions, PoolJobs } from '../../backend/offline/pool-jobs.js';
import type { Pool } from '../../backend/pool.js';
import { PoolLegs } from '../../backend/streaming/pool-legs.js';
import type { WallMs } from '../../contract/clocks.js';
import type { CutRequest } from '../../contract/leg.js';
import { SecondPass } from '../../session/delivery/second-pass.js';
import type { OfflinePool } from '../../session/offline/range-job.js';
import { Buffered } from '../../session/recognition/buffered/buffered.js';
import { Fallback } from '../../session/recognition/fallback.js';
import type { Recognition } from '../../session/recognition/recognition.js';
import { Streaming } from '../../session/recognition/streaming/streaming.js';
import type { Recognizers } from '../../session/session.js';
import type { SlotOrTicket } from '../../store/slots.js';
import type { Admitted } from './admission.js';

/** How long without audio makes a client idle: just after it connects, and once it has sent some. */
const IDLE_AFTER_MS = { connecting: 500, speaking: 2000 };
/** A trickle of less than this does not keep a slot. */
const ENOUGH_SECONDS = 0.1;

/** What a channel's backends ask of it. */
interface RecognizerPorts {
  /** Runs a call into the recognition, and then updates the session. */
  input(call: (now: WallMs) => void): void;
  receivedSeconds(): number;
  legOpened(): void;
  traceparent(request?: CutRequest): string | undefined;
}

/** A session's recognizers, with the backends that they hold. */
export interface HeldRecognizers extends Recognizers {
  /** Its place in the pool that it was admitted to. */
  readonly own: { readonly backend: string; yieldIfIdle?(): void };
  /** Where voice vectors come from, if the request needs them and an engine has a speaker model. */
  readonly voices: PoolJobs | undefined;
  /** Resolves when the backends have let go of their slots. */
  release(): Promise<unknown>;
}

export function recognizersFor(
  { request, policy, pool, lease, note }: Admitted,
  slot: SlotOrTicket,
  { input, receivedSeconds, legOpened, traceparent }: RecognizerPorts,
): HeldRecognizers {
  const interims = request.interims !== false;
  const needsVoices = request.diarize === 'voice' || request.knownSpeakers !== undefined;
  const refuse: JobsOptions['refuse'] = (error) => lease.end(error);
  const { tenant } = lease.principal;
  const session = { tenant, owner: slot.owner, idle: idleCheck(receivedSeconds), refuse, traceparent };
  const held: { release(): Promise<void> }[] = [];
  const release = (): Promise<unknown> => Promise.all(held.map((each) => each.release()));
  const jobsOn = (other: Pool, use: JobsOptions['use']): OfflinePool & { runner: PoolJobs } => {
    const runner = new PoolJobs(other, {
      use: policy.pausable ? 'file' : use,
      ...session,
      slot: use === 'call' ? slot : undefined,
      sampleRate: pool.config.sampleRate,
      task: request.task,
      unscored: () => note.lacks('confidence', 'this model gives no probabilities, so it is always 1'),
    });
    held.push(runner);
    return { runner, input };
  };

  if (pool.runtime === 'offline') {
    const jobs = jobsOn(pool, 'call');
    return {
      recognition: (context) => new Buffered(context, { pool: jobs, source: 'buffered', interims }),
      own: jobs.runner,
      voices: needsVoices && pool.speakerPool === pool ? jobs.runner : undefined,
      release,
    };
  }

  const [fallbackPool, secondPassPool] = [pool.helper('fallback'), pool.helper('secondPass')];
  const fallback = fallbackPool && jobsOn(fallbackPool, 'fallback');
  const wantsSecondPass = !policy.usesFilesPool && request.secondPass !== false;
  const secondPass = wantsSecondPass && secondPassPool && jobsOn(secondPassPool, 'secondPass');
  const voices = needsVoices && pool.speakerPool ? jobsOn(pool.speakerPool, 'secondPass').runner : undefined;
  let streaming: Streaming;
  const legs = new PoolLegs(
    pool,
    slot,
    {
      opened(leg): void {
        legOpened();
        input((now) => streaming.opened(leg, now));
      },
      result: (hypothesis) => input((now) => streaming.result(hypothesis, now)),
      failed: (cause) => input((now) => streaming.failed(cause, now)),
      move: (withinMs) => input((now) => streaming.legs.move(now, withinMs)),
      releaseLeg(): boolean {
        let released = false;
        input(() => {
          released = streaming.releaseLeg();
        });
        return released;
      },
    },
    { language: request.language, policy, ...session },
  );
  held.unshift(legs);
  return {
    recognition(context): Recognition {
      streaming = new Streaming(context, (leg) => legs.open(leg));
      return streaming;
    },
    fallback: (context) => fallback && new Fallback(context, streaming, { pool: fallback, interims }),
    revisers: (context) => (secondPass ? [new SecondPass(context, secondPass)] : []),
    // A call cannot wait for a slot as a file does, so to a call a full pool is one that is down.
    queued: () => policy.pausable && legs.waitingForSlot,
    own: legs,
    voices,
    release,
  };
}

/** Gives a check for a client that is sending no audio. Each call looks at how much has come since the last. */
function idleCheck(receivedSeconds: () => number): () => boolean | null {
  let counted = 0;
  let idleAt: WallMs = performance.now() + IDLE_AFTER_MS.connecting;
  return () => {
    if (receivedSeconds() - counted >= ENOUGH_SECONDS) {
      counted = receivedSeconds();
      idleAt = performance.now() + IDLE_AFTER_MS.speaking;
    }
    // Null says that it has only just connected, and has sent nothing yet.
    return performance.now() >= idleAt || (receivedSeconds() > 0 ? false : null);
  };
}
