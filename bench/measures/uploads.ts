import { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { configSchema } from '../../src/config/schema.js';
import { startEngine } from '../../test/support/engine.js';
import { DOORS, openUpload, wavHeader } from '../../test/support/files.js';
import { type Gateway, startGateway } from '../../test/support/gateway.js';
import { until } from '../../test/support/processes.js';
import { clip } from '../../test/support/speech.js';
import { type Contender, type Running, using } from '../contenders.js';
import { ratios } from '../figures.js';
import { dialBelay } from '../load/belay-line.js';
import { play, WARM_UP_SECONDS } from '../load/play.js';
import { conversations, TALKING } from '../load/scripts.js';
import { peakResidentKiB, residentKiB } from '../machine.js';
import { finalizeAt, type Measure } from './measure.js';

const UPLOADS = 500;
const UPLOAD_SECONDS = 600;
const CALLS = 10;
const SLOTS = 32;
/** What docs/http-api.md states for one tenant's uploads at the default budgets, with this many waiting. */
const STATED_MIB = 400;

const speech = clip('three-turns');

/** One slow engine, and a gateway with the default budgets. */
const slowPool: Contender<Running & { gateway: Gateway }> = {
  name: 'Belay',
  async start() {
    const engine = await startEngine({ encoder: 'encoder-heavy.onnx', limit: SLOTS });
    const gateway = await startGateway({
      pools: { bench: { backends: [engine.url] } },
      session: { ...configSchema.shape.session.parse({}), idleTimeoutMs: 60_000 },
      limits: { tenants: { batch: { streams: UPLOADS, streamsPerMinute: 100_000 } } },
    });
    await until('the backend to join its pool', async () => (await gateway.connect()).finish().then(() => true));
    return { dial: dialBelay(gateway), subject: engine.process, others: [gateway.process], gateway };
  },
};

/** Half go to each API. It gives the statuses of any that were answered, and a way to hang them all up. */
async function startUploads(gateway: Gateway): Promise<{ statuses: (number | undefined)[]; hangUp(): void }> {
  const repeats = Math.ceil(UPLOAD_SECONDS / speech.seconds);
  const statuses: (number | undefined)[] = [];
  const doors = Array.from({ length: UPLOADS / DOORS.length }, () => DOORS).flat();
  const bodies = await Promise.all(
    doors.map(async (door) => {
      const { body, reply } = await openUpload(gateway, door, 'batch');
      void reply.then(({ status }) => statuses.push(status));
      const parts = [
        wavHeader(speech.pcm.length * repeats),
        ...Array(repeats).fill(speech.pcm),
        Buffer.from(door.after),
      ];
      return Readable.from(parts).pipe(body);
    }),
  );
  return { statuses, hangUp: () => bodies.map((body) => body.destroy()) };
}

export const uploads: Measure = {
  about: `${UPLOADS} ten-minute uploads on a slow pool: memory, and what another tenant's ${CALLS} calls feel`,
  needs: [],
  async run(trial) {
    const scripts = conversations(TALKING, CALLS, WARM_UP_SECONDS + (trial.short ? 3 : 11));
    const idleMiB: number[] = [];
    const peakMiB: number[] = [];
    const refused: number[] = [];
    const [calm, crowded] = await trial.alternate(
      () => using(slowPool, async ({ dial }) => trial.record('calls alone', await play(dial, scripts))),
      () =>
        using(slowPool, async ({ dial, gateway }) => {
          idleMiB.push(residentKiB(gateway.process) / 1024);
          const { statuses, hangUp } = await startUploads(gateway);
          await sleep(trial.short ? 10_000 : 20_000);
          // A call that is refused throws, and fails the run.
          const outcome = await play(dial, scripts).finally(hangUp);
          peakMiB.push(peakResidentKiB(gateway.process) / 1024);
          refused.push(statuses.filter((status) => status !== 200).length);
          return trial.record('calls beside uploads', outcome);
        }),
    );
    const [without, beside] = [finalizeAt(calm, 95), finalizeAt(crowded, 95)];
    return {
      figures: [
        { name: "The gateway's memory, idle", unit: 'MiB', values: idleMiB },
        { name: "The gateway's memory, at its peak", unit: 'MiB', values: peakMiB, target: { atMost: STATED_MIB } },
        { name: 'Uploads refused', unit: `of ${UPLOADS}`, values: refused, target: { atMost: 0 } },
        { name: 'Finalize p95, calls alone', unit: 'ms', values: without },
        { name: 'Finalize p95, beside the uploads', unit: 'ms', values: beside },
        { name: 'Beside the uploads over alone', unit: '×', values: ratios(beside, without), target: { atMost: 1.5 } },
      ],
    };
  },
};
