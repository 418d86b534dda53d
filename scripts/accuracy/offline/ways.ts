// The ways in which the clips reach the model. Each gives all the text that was heard.
import { setTimeout as sleep } from 'node:timers/promises';
import { connectOffline } from '../../../test/engine/offline-client.js';
import type { Engine } from '../../../test/support/engine.js';
import { DEEPGRAM_DOOR, listen, repeatedWav } from '../../../test/support/files.js';
import type { Gateway } from '../../../test/support/gateway.js';
import { SAMPLE_RATE } from '../noise.js';
import type { Line } from './lines.js';

const KILL_EVERY_MS = 20_000;

type Clips = readonly Int16Array[];

export async function eachClipAlone(engine: Engine, clips: Clips, line: Line): Promise<string> {
  const client = await connectOffline(engine.url);
  const texts: string[] = [];
  for (const clip of clips) texts.push((await client.decode(line.heard(clip), { language: 'en' })).text);
  client.socket.close();
  return texts.join(' ');
}

export async function byFinalize(gateway: Gateway, clips: Clips, line: Line): Promise<string> {
  const live = await gateway.connect({ ...line.query, language: 'en', endpointing: false });
  for (const clip of clips) await live.send(line.bytes(clip)).finalize();
  return live.finish();
}

/** One call, with a second between the clips. Endpoints follow the audio's own clock, so it is sent at once. */
export async function byEndpoints(gateway: Gateway, clips: Clips, line: Line, endpointing: string): Promise<string> {
  const live = await gateway.connect({ ...line.query, language: 'en', endpointing });
  const pause = line.bytes(new Int16Array(SAMPLE_RATE));
  live.send(Buffer.concat([pause, ...clips.flatMap((clip) => [line.bytes(clip), pause])]), 32_000);
  return live.finish();
}

export async function asFile(gateway: Gateway, pcm: Buffer): Promise<string> {
  const reply = await listen(gateway, repeatedWav(pcm, 1), { language: 'en' });
  if (!reply.ok) throw new Error(`the file was refused: ${await reply.text()}`);
  return DEEPGRAM_DOOR.textOf(await reply.json());
}

/** Kills whichever engine has decoded more since the last kill, and starts it again, until `run` is done. */
export async function whileKilling(engines: readonly Engine[], run: () => Promise<string>): Promise<[string, number]> {
  const done = new AbortController();
  const decoded = (): Promise<number[]> =>
    Promise.all(engines.map((engine) => engine.metric('belay_engine_audio_seconds_total').catch(() => 0)));
  const kill = async (): Promise<number> => {
    for (let kills = 0; ; kills++) {
      const before = await decoded();
      if (await sleep(KILL_EVERY_MS, false, done).catch(() => true)) return kills;
      const work = (await decoded()).map((seconds, index) => seconds - (before[index] ?? 0));
      await engines[work.indexOf(Math.max(...work))]?.restart();
    }
  };
  return Promise.all([run().finally(() => done.abort()), kill()]);
}
