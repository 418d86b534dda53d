// NVIDIA's checkpoint from the real hub, converted by today's code, on people's speech.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { WebSocket } from 'ws';
import { cacheRoot } from '../../src/models/cache.js';
import { findModel } from '../../src/models/catalogue.js';
import { downloadModel } from '../../src/models/download.js';
import { readModelFolder } from '../../src/models/folder.js';
import { Hub } from '../../src/models/hub.js';
import { floats } from '../engine/client.js';
import { request } from '../engine/offline-client.js';
import { belay } from '../support/processes.js';
import { samplesOf } from '../support/prompts.js';
import { hasOfflineServer, StockServer } from '../support/stock.js';
import { transcribe } from './checkpoints.js';

const SENTENCES = {
  'en_US_f_Allison/conf-onlyperson': 'you are currently the only person in this conference',
  'en_US_f_Allison/vm-intro': 'please leave your message after the tone when done hang up or press the pound key',
  'es_MX_f_Allison/conf-onlyperson': 'por el momento usted es la única persona en la conferencia',
};
const speechOf = (prompt: string) => samplesOf(`/usr/share/asterisk/sounds/${prompt}.g722`);
const plain = (text: string) => text.toLowerCase().replace(/[.,]/g, '').trim();

/** Kept between runs. */
const checkpoint = `${cacheRoot()}/../test-checkpoints/parakeet`;
const root = mkdtempSync(`${tmpdir()}/belay-parakeet-`);
let folder: string;
let peakKiB: number;

beforeAll(async () => {
  const model = findModel('parakeet');
  if (!model) throw new Error('parakeet has left the catalogue');
  await downloadModel(new Hub(model), model, checkpoint);
  const report = "process.on('exit',()=>console.error('peak',process.resourceUsage().maxRSS))";
  const env = { BELAY_MODEL_CACHE: root, NODE_OPTIONS: `--import=data:text/javascript,${report}` };
  const pull = belay(['model', 'pull', checkpoint], env);
  expect(await pull.exited, pull.stderr).toBe(0);
  folder = pull.stdout.trim();
  peakKiB = Number(pull.stderr.match(/peak (\d+)/)?.[1]);
}, 900_000);
afterAll(() => rmSync(root, { recursive: true }));

test('converting takes little memory, and finds the 25 languages', () => {
  expect(peakKiB).toBeLessThan(300e6 / 1024);
  expect(readModelFolder(folder).languages).toHaveLength(25);
});

test.for(Object.entries(SENTENCES))('it writes %s', ([prompt, sentence]) => {
  const speech = Float32Array.from(speechOf(prompt), (sample) => sample / 32_768);
  const { text, timestamps } = transcribe(folder, speech);
  expect(plain(text)).toBe(sentence);
  expect(timestamps.at(-1)).toBeGreaterThan(speech.length / 16_000 - 1);
});

test.runIf(hasOfflineServer())("sherpa-onnx's own server loads it, and pads a batch without harm", async () => {
  const server = await StockServer.startOffline(folder, 8);
  const decode = (prompt: string) =>
    new Promise<string>((resolve, reject) => {
      const socket = new WebSocket(server.url);
      socket.on('error', reject).on('open', () => socket.send(request(floats(speechOf(prompt)))));
      socket.on('message', (reply) => {
        socket.send('Done');
        resolve(plain(JSON.parse(`${reply}`).text));
      });
    });
  // Those that come while the first is decoded make one batch.
  const [prompts, sentences] = [Object.keys(SENTENCES), Object.values(SENTENCES)];
  const heard = await Promise.all([...prompts, ...prompts].map(decode)).finally(() => server.stop());
  expect(heard).toEqual([...sentences, ...sentences]);
});
