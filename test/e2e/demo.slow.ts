import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { locateModel } from '../../src/models/locate.js';
import { Dev } from '../support/dev.js';
import { installed } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { button, drop, misfits, open, says, sees, TURNS, threeTurns } from './demo-page.js';

const recording = readFileSync(threeTurns.path);
const FINISHED = expect.stringMatching(/^Finished, 0:\d\d$/);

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

  test('formats and redacts when its switches are on, and shows how to connect an app', async () => {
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

    await page.getByText('Connect an app').click();
    await sees(page, '#connect pre:visible').toEqual([
      dev.url,
      'TOKEN=$(belay token --tenant dev)',
      expect.stringContaining(`${dev.url}/v1/listen`),
      expect.stringContaining(`listen({ url: '${dev.url}', token })`),
    ]);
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
