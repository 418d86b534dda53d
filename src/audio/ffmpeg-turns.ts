const MAX_RUNNING = 12;
/** The rest are kept for owners that have none running. */
const MAX_SHARED = 8;

interface Turn {
  readonly owner: string | undefined;
  start(): void;
}

const running = new Set<Turn>();
/** In order of arrival. */
const waiting = new Set<Turn>();

function startWaiting(): void {
  for (const turn of waiting) {
    if (running.size >= MAX_RUNNING) return;
    if (running.size >= MAX_SHARED && [...running].some(({ owner }) => owner === turn.owner)) continue;
    waiting.delete(turn);
    running.add(turn);
    turn.start();
  }
}

/** Waits for the right to run a process, and returns the function that gives it back. */
export function takeTurn(owner: string | undefined, signal: AbortSignal | undefined): Promise<() => void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const giveUp = (): void => {
      waiting.delete(turn);
      reject(signal?.reason);
    };
    const turn: Turn = {
      owner,
      start(): void {
        signal?.removeEventListener('abort', giveUp);
        resolve(() => {
          running.delete(turn);
          startWaiting();
        });
      },
    };
    signal?.addEventListener('abort', giveUp);
    waiting.add(turn);
    startWaiting();
  });
}
