import type { Runtime } from '../../config/pool-links.js';
import { DONE } from '../../protocol/sherpa.js';
import { within } from '../../store/deadline.js';
import type { Connection } from '../wire/connection.js';

const PATIENCE_MS = 2000;

/**
 * Tells the stock servers apart without sending audio, which an offline one would take for a request's header.
 * A streaming server answers `Done`, and an offline one just closes.
 */
export async function stockRuntime(connection: Connection): Promise<Runtime> {
  const verdict = new Promise<Runtime>((resolve) => {
    connection.listen({ message: () => resolve('streaming') });
    void connection.closed.then(() => resolve('offline'));
  });
  connection.sendText(DONE);
  return (await within(PATIENCE_MS, verdict)) ?? 'streaming';
}
