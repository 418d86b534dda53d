// The demo page in real Chromium, with a clip as its microphone.
import { execSync } from 'node:child_process';
import { chromium, type Page } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { clip } from '../support/speech.js';

export const threeTurns = clip('three-turns');
export const TURNS = threeTurns.phrases.map((phrase) => phrase.text);
const PATIENCE = { timeout: 45_000 };

export async function open(url: string, { microphone = 'allowed', hears = threeTurns.path, fakeClock = false } = {}) {
  const browser = await chromium.launch({
    executablePath: execSync('command -v chromium', { encoding: 'utf8' }).trim(),
    args: [
      '--use-fake-device-for-media-stream',
      `--use-file-for-fake-audio-capture=${hears}%noloop`,
      microphone === 'allowed' ? '--use-fake-ui-for-media-stream' : '--deny-permission-prompts',
    ],
  });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE.timeout);
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
  page.on('request', (request) => request.url().startsWith(url) || faults.push(request.url()));
  onTestFinished(() => expect(faults).toEqual([]));
  if (fakeClock) await page.clock.install();
  await page.goto(url);
  return page;
}

export const sees = (page: Page, selector: string) =>
  expect.poll(() => page.locator(selector).allTextContents(), PATIENCE);

export const says = (page: Page, notice: RegExp) => sees(page, '#notice').toEqual([expect.stringMatching(notice)]);

export const button = (page: Page, name: string) => page.getByRole('button', { name, exact: true });

export const settledText = async (page: Page) => (await page.locator('.settled').allTextContents()).join(' ');

export const drop = (page: Page, name: string, bytes: Buffer) => dropAll(page, { [name]: bytes });

export async function dropAll(page: Page, files: Record<string, Buffer>) {
  const dataTransfer = await page.evaluateHandle(
    (encoded) => {
      const transfer = new DataTransfer();
      for (const [name, base64] of encoded) {
        transfer.items.add(new File([Uint8Array.from(atob(base64), (char) => char.charCodeAt(0))], name));
      }
      return transfer;
    },
    Object.entries(files).map(([name, bytes]) => [name, bytes.toString('base64')]),
  );
  await page.dispatchEvent('#stage', 'drop', { dataTransfer });
}

export async function paste(page: Page, token: string) {
  await page.getByLabel('Paste a token').fill(token);
  await page.keyboard.press('Enter');
}

/** Gives a function that waits until the microphone has played this many seconds. Call it before Start talking. */
export async function countAudio(page: Page) {
  await page.evaluate(() => {
    const Native = AudioWorkletNode;
    window.heardSeconds = 0;
    window.AudioWorkletNode = class extends Native {
      constructor(context, ...rest) {
        super(context, ...rest);
        this.port.addEventListener('message', ({ data }) => (window.heardSeconds += data.length / context.sampleRate));
      }
    };
  });
  return (seconds: number) =>
    expect.poll(() => page.evaluate('heardSeconds'), { ...PATIENCE, interval: 20 }).toBeGreaterThan(seconds);
}

/** What is cut off at the sides, spills out of the card, or is too small for its own text. */
export const misfits = (page: Page) =>
  page.evaluate(() => {
    const card = document.querySelector('#stage').getBoundingClientRect();
    return [...document.querySelectorAll('body *:not(#meter, #meter *, svg *, option)')]
      .filter((element) => {
        if (!element.checkVisibility()) return false;
        const box = element.getBoundingClientRect();
        const spills = element.matches('#stage > *') && box.bottom > card.bottom + 1;
        return spills || box.left < 0 || box.right > innerWidth || element.scrollWidth > element.clientWidth + 1;
      })
      .map((element) => element.id || element.className || element.tagName);
  });
