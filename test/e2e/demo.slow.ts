import { createReadStream, readFileSync } from 'node:fs';
import OpenAI from 'openai';
import type { Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { locateModel } from '../../src/models/locate.js';
import { Dev } from '../support/dev.js';
import { startEngine } from '../support/engine.js';
import { SECRET, startGateway, token } from '../support/gateway.js';
import { installed, Process, ROOT } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { button, drop, dropAll, misfits, open, paste, says, sees, TURNS, threeTurns } from './demo-page.js';

const recording = readFileSync(threeTurns.path);
const FINISHED = expect.stringMatching(/^Finished, 0:\d\d$/);

/** Copies each block of "Connect an app" by its button, runs them all as they are, and checks what they give. */
async function runPanel(page: Page, env: NodeJS.ProcessEnv, cwd: string) {
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await page.getByText('Connect an app').click();
  const blocks: string[] = [];
  for (const copy of await page.locator('#connect button').all()) {
    await copy.click();
    await copy.getByText('Copied').waitFor();
    blocks.push(await page.evaluate(() => navigator.clipboard.readText()));
  }
  expect(blocks).toEqual(await page.locator('#connect pre').allTextContents());
  const [address, baseURL, ...commands] = blocks;
  const shell = new Process('sh', ['-ec', [...commands, 'echo "$BELAY_TOKEN"'].join('\necho\n')], { env, cwd });
  expect(await shell.exited, shell.stderr).toBe(0);
  const [reply, ...lines] = shell.stdout.split('\n').filter(Boolean);
  const openai = new OpenAI({ baseURL, apiKey: lines.pop() });
  const { text } = await openai.audio.transcriptions.create({
    model: 'whisper-1',
    file: createReadStream(threeTurns.path),
  });
  const posted = JSON.parse(reply).results.channels[0].alternatives[0].transcript;
  expect([`${address}/`, posted, lines.join(' '), text]).toEqual([page.url(), ...Array(3).fill(threeTurns.text)]);
}

async function openGateway(languages?: string[]) {
  const engine = await startEngine();
  onTestFinished(() => engine.kill());
  const gateway = await startGateway({ demo: true, pools: { own: { backends: [engine.url], languages } } });
  onTestFinished(() => gateway.kill());
  const page = await open(gateway.url);
  const signIn = async () => {
    await paste(page, await token());
    await sees(page, '#model').toEqual(['own']);
  };
  await signIn();
  return { page, signIn };
}

describe.skipIf(!installed('chromium'))('the demo page', () => {
  const dev = new Dev();
  beforeAll(() => dev.start());
  afterAll(() => dev.remove());

  test('keeps the transcript through a double click on Stop, a new start and a file, until Clear', async () => {
    const oneTurn = clip('one-turn');
    const page = await open(dev.url, { hears: oneTurn.path });
    await sees(page, '#model').toEqual(['callsign']);
    expect(await page.locator('#vocabulary li:visible').count()).toBe(42);
    for (const expected of [[oneTurn.text], [oneTurn.text, oneTurn.text]]) {
      await button(page, 'Start talking').click();
      await sees(page, '.settled').toEqual(expected);
      expect(await page.locator('#meter span[style]').count()).toBeGreaterThan(0);
      await button(page, 'Stop').dblclick({ delay: 100 });
      await sees(page, '#state').toEqual(['Ready']);
    }
    await drop(page, 'call.wav', recording);
    await sees(page, '.file .outcome').toEqual([FINISHED]);
    await sees(page, '.settled').toEqual([oneTurn.text, oneTurn.text, ...TURNS]);

    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    await button(page, 'Copy').click();
    await button(page, 'Copied').waitFor();
    const copied = await page.evaluate(() => navigator.clipboard.readText());
    const heading = expect.stringContaining('call.wav: Finished');
    expect(copied.split('\n')).toEqual([oneTurn.text, oneTurn.text, heading, ...TURNS, '']);
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Save').click()]);
    expect(readFileSync(await download.path(), 'utf8')).toBe(copied);
    await button(page, 'Clear').click();
    await sees(page, '#turns > *').toEqual([]);
  });

  test('formats and redacts when its switches are on', async () => {
    const page = await open(dev.url);
    await page.getByLabel('Format numbers').check();
    await drop(page, 'formatted.wav', recording);
    await sees(page, '.outcome').toEqual([FINISHED]);
    expect(await page.textContent('#turns')).toContain('5551');
    await button(page, 'Clear').click();
    await page.getByLabel('Redact numbers').check();
    await drop(page, 'redacted.wav', recording);
    await sees(page, '.outcome').toEqual([FINISHED]);
    const redacted = (await page.locator('.settled').allTextContents()).join(' ');
    expect(redacted).toMatch(/^hello .*\[.+\].* thanks goodbye$/i);
    expect(redacted).not.toMatch(/five|555/);
  });

  test('what "Connect an app" shows runs as pasted in a clone', async () => {
    const page = await open(dev.url);
    await sees(page, '#model').toEqual(['callsign']);
    await runPanel(page, dev.env, ROOT);
    expect(await page.textContent('#snippet')).toContain("'belay-stt/client'");
  });

  test('and in any other folder that belay dev was started in', async () => {
    const elsewhere = new Dev();
    onTestFinished(() => elsewhere.remove());
    elsewhere.cwd = elsewhere.folder;
    await elsewhere.start();
    const page = await open(elsewhere.url);
    await sees(page, '#model').toEqual(['callsign']);
    await runPanel(page, elsewhere.env, elsewhere.folder);
  });

  test('and against an ordinary gateway', async () => {
    await runPanel((await openGateway()).page, { BELAY_SECRET: SECRET }, ROOT);
  });

  test('names every language, and keeps its choices through another language and a reload', async () => {
    const { page, signIn } = await openGateway(['en', 'es', 'ba', 'bo', 'jw', 'pt-BR']);
    await sees(page, '#language option').toEqual([
      'Bashkir',
      'Brazilian Portuguese',
      'English',
      'Javanese',
      'Spanish',
      'Tibetan',
    ]);
    const redact = page.getByLabel('Redact numbers');
    await redact.check();
    await page.selectOption('#language', 'es');
    await page.getByText('Numbers will show').waitFor();
    await page.reload();
    await signIn();
    expect([await page.inputValue('#language'), await redact.isChecked()]).toEqual(['es', false]);
    await page.selectOption('#language', 'en');
    await drop(page, 'call.wav', recording);
    await sees(page, '.outcome').toEqual([FINISHED]);
    expect(await page.textContent('#turns')).toMatch(/^(?!.*five).*hello .*\[.+\]/s);
  });

  test('takes every file in turn, and keeps their text through Clear and a reload', async () => {
    const page = await open(dev.url);
    const word = clip('one-word');
    const marked = '<img src=x>.wav';
    await dropAll(page, { 'first.wav': recording, 'notes.pdf': Buffer.from('%PDF-1.7') });
    await drop(page, marked, readFileSync(word.path));
    const whole = async () => {
      await sees(page, '.outcome').toEqual([FINISHED, expect.stringContaining('cannot read notes.pdf'), FINISHED]);
      await sees(page, '.name').toEqual(['first.wav', 'notes.pdf', marked]);
      await sees(page, '.settled').toEqual([...TURNS, word.text]);
    };
    await whole();
    await button(page, 'Clear').dblclick();
    await sees(page, '#turns > *').toEqual([]);
    await button(page, 'Undo clear').click();
    await whole();
    await page.reload();
    await whole();
  });

  test('explains a refused microphone and a file that is no audio, and fits small screens and large text', async () => {
    const page = await open(dev.url, { microphone: 'refused' });
    const name = `<b>${'quarterly_review_'.repeat(8)}`;
    await drop(page, `${name}.wav`, recording);
    await sees(page, '.outcome').toEqual([FINISHED]);
    await sees(page, '.file .name').toEqual([`${name}.wav`]);
    await button(page, 'Start talking').click();
    await says(page, /^The microphone is blocked/);
    await drop(page, `${name}.pdf`, Buffer.from('%PDF-1.7'));
    await says(page, new RegExp(`cannot read ${name}.pdf as audio`));
    await page.getByText('Connect an app').click();

    for (const standard of [16, 32]) {
      await page.evaluate((size) => document.documentElement.style.setProperty('font-size', `${size}px`), standard);
      for (const [width, height] of [
        [320, 568],
        [667, 375],
        [1280, 720],
      ]) {
        await page.setViewportSize({ width, height });
        expect(await page.evaluate('getComputedStyle(document.body).fontSize')).toBe(`${standard}px`);
        expect(await misfits(page), `${width} x ${height}, with text of ${standard} px`).toEqual([]);
      }
    }
  });

  test('with Whisper, says that it is offline, and transcribes in the chosen language', async () => {
    const whisper = new Dev(await locateModel('whisper-base'));
    onTestFinished(() => whisper.remove());
    await whisper.start();
    const page = await open(whisper.url);
    const queries: string[] = [];
    page.on('websocket', (socket) => queries.push(new URL(socket.url()).search));
    await page.getByText(/An offline model.*99 languages/s).waitFor();
    expect(await page.inputValue('#language')).toBe('en');
    await drop(page, 'call.wav', recording);
    await sees(page, '.outcome').toEqual([FINISHED]);
    expect(await page.textContent('#turns')).toMatch(/Hello.*bye/is);

    await page.getByLabel('Redact numbers').check();
    await page.selectOption('#language', { label: 'Spanish' });
    expect(await page.getByLabel('Redact numbers').isChecked()).toBe(false);
    await drop(page, 'word.wav', readFileSync(clip('one-word').path));
    await sees(page, '.outcome').toEqual([FINISHED, expect.stringContaining('Finished')]);
    expect(queries.map((query) => new URLSearchParams(query).get('language'))).toEqual(['en', 'es']);
  });
});
