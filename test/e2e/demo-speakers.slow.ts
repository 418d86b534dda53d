import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startOfflineEngine } from '../support/engine.js';
import { repeatedWav } from '../support/files.js';
import { startGateway, token } from '../support/gateway.js';
import { installed } from '../support/processes.js';
import { muffled, writeSpeakerModel } from '../support/speaker-model.js';
import { clip, silence } from '../support/speech.js';
import { drop, open, paste, sees } from './demo-page.js';

const turn = clip('one-turn');
const talk = repeatedWav(Buffer.concat([turn.pcm, muffled(turn), turn.pcm].flatMap((pcm) => [pcm, silence(0.4)])), 1);

/** Opens the page on an engine with these flags, turns the switch on, and gives the page a recording of two people. */
async function transcribed(args: string[]) {
  const engine = await startOfflineEngine({ args });
  onTestFinished(() => engine.kill());
  const gateway = await startGateway({ demo: true, pools: { own: { backends: [engine.url] } } });
  onTestFinished(() => gateway.kill());
  const page = await open(gateway.url);
  await paste(page, await token());
  await sees(page, '#model').toEqual(['own']);
  await page.getByLabel('Tell speakers apart').check();
  await drop(page, 'talk.wav', talk);
  await expect.poll(() => page.locator('body').innerText(), { timeout: 45_000 }).toMatch(/Finished/);
  return page;
}

describe.skipIf(!installed('chromium'))("the demo page's switch for speakers", () => {
  test('shows who said each turn', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'belay-speakers-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    await writeSpeakerModel(join(folder, 'speakers.onnx'));
    const page = await transcribed([`--speaker-model=${join(folder, 'speakers.onnx')}`]);
    await sees(page, '.speaker').toEqual(['Speaker 0:', 'Speaker 1:', 'Speaker 0:']);
    expect(await page.locator('#no-speakers').isVisible()).toBe(false);
  });

  test('names nobody, and says why, on a pool with no speaker model', async () => {
    const page = await transcribed([]);
    await sees(page, '.speaker').toEqual([]);
    expect(await page.locator('#no-speakers').isVisible()).toBe(true);
  });
});
