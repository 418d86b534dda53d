// Voice vectors identify people. This listens to all that a gateway and an engine store or report while they make some.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { connectOffline } from '../engine/offline-client.js';
import { startOfflineEngine } from '../support/engine.js';
import { repeatedWav, transcriptions } from '../support/files.js';
import { startGateway } from '../support/gateway.js';
import { installed } from '../support/processes.js';
import { startRedis } from '../support/redis.js';
import { muffled, VECTOR_MARK, writeSpeakerModel } from '../support/speaker-model.js';
import { clip, silence } from '../support/speech.js';
import { TenantSite } from '../support/tenant-site.js';

const turn = clip('one-turn');
const talk = Buffer.concat([turn.pcm, silence(0.4), muffled(turn)]);
const wav = repeatedWav(talk, 1);
/** As the engine writes it, and as it is once a float32 has held it. */
const MARKS = [`${VECTOR_MARK}`, `${Math.fround(VECTOR_MARK)}`];

test.skipIf(!installed('redis-server'))('voice vectors reach neither Redis, logs, traces nor metrics', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'belay-speakers-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const seen = { redis: '', traces: '', logs: '', metrics: '' };
  const collector = createServer(async (request, response) => {
    const body = await text(request);
    seen.traces += body;
    response.end('{}');
  });
  await once(collector.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => collector.close().closeAllConnections());
  const env = {
    BELAY_LOG_LEVEL: 'trace',
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${(collector.address() as AddressInfo).port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
  };

  const model = join(folder, 'speakers.onnx');
  await writeSpeakerModel(model);
  const [engine, redis, site] = await Promise.all([
    startOfflineEngine({ args: [`--speaker-model=${model}`], env }),
    startRedis(),
    new TenantSite().start(),
  ]);
  const monitor = await new Redis(redis.url, { protocol: 2, lazyConnect: true }).monitor();
  monitor.on('monitor', (_time, command) => {
    seen.redis += `${command}\n`;
  });
  const gateway = await startGateway(
    { pools: { default: { backends: [engine.url] } }, outbound: { allow: [site.origin] } },
    { ...env, BELAY_REDIS_URL: redis.url },
  );
  onTestFinished(async () => {
    monitor.disconnect();
    site.stop();
    await Promise.all([gateway.kill(), engine.kill(), redis.stop()]);
  });

  const direct = await connectOffline(engine.url);
  expect(JSON.stringify(await direct.decode(turn.samples, { voice: true }))).toContain(MARKS[0]);
  direct.socket.close();

  const live = await gateway.connect({ diarize: true, interim_results: true });
  await live.send(talk).finalize();
  await live.finish();
  expect(live.words.at(-1)?.speaker).toBe(1);
  await site.delivered(await site.submit(gateway, site.link(wav), 'acme', { diarize: 'true' }));
  const named = await transcriptions(gateway, wav, {
    response_format: 'diarized_json',
    'known_speaker_names[]': 'Ann',
    'known_speaker_references[]': `data:audio/wav;base64,${repeatedWav(turn.pcm, 1).toString('base64')}`,
  });
  expect((await named.json()).segments[0].speaker).toBe('Ann');

  seen.metrics = (await gateway.metrics()) + (await (await fetch(`${engine.httpUrl}/metrics`)).text());
  await gateway.drain();
  await engine.drain();
  seen.logs = [gateway, engine].map(({ process }) => process.stdout + process.stderr).join('');
  // Each shows that it was listened to while the vectors passed.
  expect(seen).toMatchObject({
    redis: expect.stringContaining('acme'),
    traces: expect.stringContaining('"voice"'),
    logs: expect.stringContaining('session ended'),
    metrics: expect.stringContaining('outcome="voice"'),
  });
  const holdsVector = (written: string) => written.match(/\d+\.\d+/g)?.some((number) => MARKS.includes(number));
  expect(Object.keys(seen).filter((place) => holdsVector(seen[place]))).toEqual([]);
});
