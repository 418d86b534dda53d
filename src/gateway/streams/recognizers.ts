// Ties a channel's recognition to the pools that serve it.

import type { JobsOptions, PoolJobs } from '../../backend/offline/pool-jobs.js';
import type { Pool } from '../../backend/pool.js';
import type { SessionConfig } from '../../config/schema.js';
import type { WallMs } from '../../contract/clocks.js';
import type { CutRequest } from '../../contract/leg.js';
import { SecondPass } from '../../session/delivery/second-pass.js';
import type { OfflinePool } from '../../session/offline/range-job.js';
import { Buffered } from '../../session/recognition/buffered/buffered.js';
import type { Recognition, RecognitionContext } from '../../session/recognition/recognition.js';
import { Streaming } from '../../session/recognition/streaming/streaming.js';
import { WithFallback } from '../../session/recognition/with-fallback.js';
import type { Recognizers } from '../../session/session.js';
import type { Slot } from '../../store/slots.js';
import type { Admitted } from './admitted.js';

/** What a channel's backends ask of it. */
export interface RecognizerPorts {
  /** Runs a call into the recognition, and then updates the session. */
  input(call: (now: WallMs) => void): void;
  /** The client is sending no audio. */
  idle(): boolean;
  legOpened(): void;
  traceparent(request?: CutRequest): string | undefined;
}

/** A session's recognizers, with the backends that they hold. */
export interface HeldRecognizers extends Recognizers {
  readonly backend: string;
  /** Where voice vectors come from, if the request needs them and an engine has a speaker model. */
  readonly voices?: PoolJobs | undefined;
  /** Gives back a slot that has nothing to decode. */
  yieldIfIdle?(): void;
  /** Resolves when the backends have let go of their slots. */
  release(): Promise<void>;
}

/** One channel's part of an admitted request. */
interface AdmittedChannel extends Admitted {
  readonly slot: Slot;
}

const needsVoices = ({ diarize, knownSpeakers }: Admitted['request']): boolean =>
  diarize === 'voice' || knownSpeakers !== undefined;

export function recognizersFor(
  channel: AdmittedChannel,
  settings: SessionConfig,
  ports: RecognizerPorts,
): HeldRecognizers {
  return channel.pool.runtime === 'offline' ? onOfflinePool(channel, ports) : onStreamingPool(channel, settings, ports);
}

function onOfflinePool(channel: AdmittedChannel, ports: RecognizerPorts): HeldRecognizers {
  const { live, slot, request } = channel;
  const pool = jobsOn(channel.pool, channel, { use: live ? 'call' : 'file', slot }, ports);
  return {
    recognition: (context) => new Buffered(context, { pool, source: 'buffered', interims: request.interims !== false }),
    voices: needsVoices(request) && channel.pool.speakerPool === channel.pool ? pool.runner : undefined,
    get backend(): string {
      return pool.runner.backend;
    },
    release: () => pool.runner.release(),
  };
}

function onStreamingPool(channel: AdmittedChannel, settings: SessionConfig, ports: RecognizerPorts): HeldRecognizers {
  const { request, live, pool, lease, slot } = channel;
  const helperOn = (other: Pool | undefined, use: JobsOptions['use']): ReturnType<typeof jobsOn> | undefined =>
    other && jobsOn(other, channel, { use }, ports);
  const fallback = helperOn(pool.fallback, live ? 'fallback' : 'file');
  const secondPass = live && request.secondPass !== false ? helperOn(pool.secondPass, 'secondPass') : undefined;
  const voices = needsVoices(request) ? helperOn(pool.speakerPool, live ? 'secondPass' : 'file')?.runner : undefined;
  let streaming: Streaming;
  const legs = pool.legs(
    slot,
    {
      opened: (leg) => {
        ports.legOpened();
        ports.input((now) => streaming.opened(leg, now));
      },
      result: (hypothesis) => ports.input((now) => streaming.result(hypothesis, now)),
      failed: (cause) => ports.input((now) => streaming.failed(cause, now)),
      move: (withinMs) => ports.input((now) => streaming.move(now, withinMs)),
      releaseLeg(): boolean {
        let released = false;
        ports.input(() => {
          released = streaming.releaseLeg();
        });
        return released;
      },
    },
    {
      language: request.language,
      live,
      tenant: lease.principal.tenant,
      idle: ports.idle,
      traceparent: ports.traceparent,
    },
  );
  // A call cannot wait for a slot as a file does, so to a call a full pool is one that is down.
  const queued = (): boolean => !live && legs.waitingForSlot;
  return {
    recognition(context: RecognitionContext): Recognition {
      streaming = new Streaming(context, (leg) => legs.open(leg));
      if (!fallback) return streaming;
      return new WithFallback(context, streaming, { pool: fallback, interims: request.interims !== false, queued });
    },
    revisers: (context) => (secondPass ? [new SecondPass(context, secondPass, settings.secondPassTimeoutMs)] : []),
    voices,
    queued,
    yieldIfIdle: () => legs.yieldIfIdle(),
    get backend(): string {
      return legs.backend;
    },
    async release(): Promise<void> {
      await Promise.all([legs.release(), fallback?.runner.release(), secondPass?.runner.release(), voices?.release()]);
    },
  };
}

function jobsOn(
  pool: Pool,
  { request, lease, slot, note, pool: own }: AdmittedChannel,
  use: Pick<JobsOptions, 'use' | 'slot'>,
  { idle, input, traceparent }: RecognizerPorts,
): OfflinePool & { readonly runner: PoolJobs } {
  const session = { owner: slot.owner, tenant: lease.principal.tenant, sampleRate: own.config.sampleRate };
  const unscored = (): void => note.lacks('confidence', 'this model gives no probabilities, so it is always 1');
  return { runner: pool.jobs({ ...use, ...session, task: request.task, unscored, idle, traceparent }), input };
}
