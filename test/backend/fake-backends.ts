import type { Connection, ConnectionListener, Dial } from '../../src/backend/wire/connection.js';
import { resultsDue } from '../../src/contract/chunk-grid.js';

const GRID = { chunk: 5120, window: 7520 };
const ENGINE = { model: 'fake', sampleRate: 16_000, chunkMs: 320, windowMs: 470, tailMs: 400, leadInMs: 0 };

/** A streaming engine that hears nothing, and has no socket, for tests that run on fake timers. */
export class FakeBackend {
  /** It gives no results. */
  stuck = false;
  /** Each handshake waits for this. */
  handshake: Promise<void> | undefined;
  opened = 0;
  open = 0;

  constructor(readonly url: string) {}

  async connect(): Promise<Connection> {
    await this.handshake;
    this.opened++;
    this.open++;
    let listener: ConnectionListener;
    let samples = 0;
    let end = () => {};
    const closed = new Promise<number>((resolve) => {
      end = () => resolve(1000);
    }).finally(() => this.open--);
    const reply = (result: object) => this.stuck || setTimeout(() => listener.message(JSON.stringify(result)), 1);
    return {
      announcement: JSON.stringify({ ...ENGINE, maxActiveConnections: 8, capitalsOnly: false }),
      closed,
      bytesPerSample: 2,
      listen: (given) => {
        listener = given;
      },
      sendAudio: ({ length }) => {
        for (let due = resultsDue(GRID, samples); due < resultsDue(GRID, samples + length); due++) reply({ text: '' });
        samples += length;
      },
      sendBytes: () => {},
      sendText: (text) => text === 'Done' && reply({ text: '', is_eof: true }),
      ping: () => listener.pong?.(),
      pong: () => {},
      close: () => end() ?? closed,
      terminate: () => end(),
    };
  }
}

export const dialAmong =
  (backends: FakeBackend[]): Dial =>
  (url) =>
    (backends.find((backend) => backend.url === url) as FakeBackend).connect();
