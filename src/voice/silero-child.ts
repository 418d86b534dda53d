// The process that runs Silero for a gateway. See SileroProcess.
import { writeSync } from 'node:fs';
import { Silero } from './silero.js';

export type Request =
  | { readonly copy: number; readonly sampleRate: number; readonly frameSamples: number }
  | { readonly copy: number; readonly samples: Int16Array };

const file = process.argv[2] as string;
/** Making a copy blocks every channel, so a few are made before the first is served. */
const copies = Array.from({ length: 2 }, () => new Silero(file));

function serve(request: Request): Uint8Array | null {
  const silero = copies[request.copy] ?? new Silero(file);
  copies[request.copy] = silero;
  if ('samples' in request) return silero.hear(request.samples);
  silero.begin(request.sampleRate, request.frameSamples);
  return null;
}

// A signal to the whole group must leave this running while the gateway drains.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
process.on('disconnect', () => process.exit());
process.on('message', (requests: Request[]) => process.send?.(requests.map(serve)));
writeSync(process.stderr.fd, 'ready\n');
