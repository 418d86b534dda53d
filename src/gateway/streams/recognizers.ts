import type { WallMs } from '../../contract/clocks.js';
import type { CutRequest } from '../../contract/cut-request.js';
import type { RecognitionContext } from '../../session/recognition/recognition.js';
import { Streaming } from '../../session/recognition/streaming/streaming.js';
import type { Recognizers } from '../../session/session.js';
import type { Slot } from '../../store/slots.js';
import type { Admitted } from './admitted.js';

/** What a channel's backends ask of it. */
export interface RecognizerPorts {
  /** Runs a call into the recognition, and then updates the session. */
  input(call: (now: WallMs) => void): void;
  legOpened(): void;
  traceparent(request?: CutRequest): string | undefined;
}

/** A session's recognizers, with the backends that they hold. */
export interface HeldRecognizers extends Recognizers {
  readonly backend: string;
  /** Resolves when the backends have let go of their slots. */
  release(): Promise<void>;
}

export function recognizersFor({ request, live, pool }: Admitted, slot: Slot, ports: RecognizerPorts): HeldRecognizers {
  let streaming: Streaming;
  const seat = pool.seat(
    slot,
    {
      opened: (leg) => {
        ports.legOpened();
        ports.input((now) => streaming.opened(leg, now));
      },
      result: (hypothesis) => ports.input((now) => streaming.result(hypothesis, now)),
      failed: (cause) => ports.input((now) => streaming.failed(cause, now)),
      move: () => ports.input((now) => streaming.move(now)),
    },
    { language: request.language, live, traceparent: ports.traceparent },
  );
  return {
    recognition(context: RecognitionContext): Streaming {
      streaming = new Streaming(context, (leg) => seat.open(leg));
      return streaming;
    },
    get backend(): string {
      return seat.backend;
    },
    release: () => seat.release(),
  };
}
