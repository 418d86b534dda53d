import { readFileSync } from 'node:fs';
import { decodeJwt } from 'jose';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Dev } from '../support/dev.js';
import { startEngine } from '../support/engine.js';
import { startGateway, token } from '../support/gateway.js';
import { installed } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { button, countAudio, drop, open, paste, says, sees, settledText, TURNS, threeTurns } from './demo-page.js';

const oneTurn = clip('one-turn');
const KEPT = /^The gateway is not answering: check that it is running\. Your audio is being kept/;

async function startDev() {
  const dev = new Dev();
  onTestFinished(() => dev.remove());
  await dev.start();
  return dev;
}

async function startOrdinaryGateway() {
  const engine = await startEngine();
  onTestFinished(() => engine.kill());
  const gateway = await startGateway({ demo: true, pools: { english: { backends: [engine.url] } } });
  onTestFinished(() => gateway.kill());
  return { engine, gateway };
}

describe.skipIf(!installed('chromium'))('the demo page, when things fail', () => {
  test('G1: by keyboard alone, loses no word when belay dev gets SIGINT in mid-word and is restarted, and names only that cause', async () => {
    const dev = await startDev();
    const page = await open(dev.url);
    const heard = await countAudio(page);
    await page.evaluate(() => {
      const notice = document.querySelector('#notice');
      window.notices = [];
      new MutationObserver(() => window.notices.push(notice.textContent)).observe(notice, { childList: true });
    });
    await button(page, 'Start talking').press('Enter');
    // Inside "five five five one", which has no pause.
    await heard(threeTurns.phrases[1].start + 0.45);
    dev.process.signal('SIGINT');
    await dev.process.exited;
    await says(page, KEPT);
    await sees(page, '#state').toEqual(['Reconnecting']);
    await dev.start();

    await heard(threeTurns.seconds + 0.5);
    await page.keyboard.press('Enter');
    await sees(page, '#state').toEqual(['Ready']);
    expect(await page.locator('.settled').allTextContents()).toEqual(TURNS);
    await sees(page, '#notice').toEqual(['']);
    expect((await page.evaluate('notices')).filter((notice) => notice && !KEPT.test(notice))).toEqual([]);
  });

  test('keeps the audio through a second Stop and an outage of over two minutes, and says so', async () => {
    const dev = await startDev();
    const page = await open(dev.url, { hears: oneTurn.path, fakeClock: true });
    const heard = await countAudio(page);
    await button(page, 'Start talking').click();
    await sees(page, '#state').toEqual(['Listening']);
    await dev.process.kill();
    await says(page, KEPT);
    await heard(oneTurn.seconds + 0.5);
    await page.keyboard.press('Enter');
    await page.keyboard.press('Enter');
    await button(page, 'Discard the audio').waitFor();
    await says(page, KEPT);

    await page.clock.fastForward('03:00');
    await says(page, /^The gateway is not answering.* Recording has stopped, and the 0:\d\d of audio .* is kept\.$/);
    await dev.start();
    await button(page, 'Try again').click();
    await sees(page, '#state').toEqual(['Ready']);
    expect(await settledText(page)).toBe(oneTurn.text);
  });

  test('names a gateway that is frozen or down, lets the wait be cancelled, and marks a stopped file', async () => {
    const dev = await startDev();
    const page = await open(dev.url);
    await sees(page, '#model').toEqual(['callsign']);
    dev.process.signal('SIGSTOP');
    await button(page, 'Start talking').click();
    await button(page, 'Cancel').press('Enter');
    await sees(page, '#state').toEqual(['Ready']);
    dev.process.signal('SIGCONT');

    page.once('websocket', () => dev.process.signal('SIGSTOP'));
    await drop(page, 'long.wav', readFileSync(clip('no-pause').path));
    await says(page, KEPT);
    await sees(page, '.outcome').toEqual([expect.stringMatching(/^0:\d\d of 0:\d\d$/)]);
    await button(page, 'Stop').click();
    await sees(page, '.outcome').toEqual([expect.stringMatching(/^Stopped at 0:\d\d of 0:\d\d$/)]);

    await dev.process.kill();
    await button(page, 'Start talking').click();
    await says(page, /^The gateway is not answering: check that it is running\.$/);
  });

  test('names a frozen recognizer instead of showing "Listening", and goes on when it is back', async () => {
    const { engine, gateway } = await startOrdinaryGateway();
    const page = await open(gateway.url, { hears: oneTurn.path });
    await paste(page, await token('acme'));
    await sees(page, '#model').toEqual(['english']);
    await button(page, 'Start talking').click();
    await sees(page, '#state').toEqual(['Listening']);
    engine.process.signal('SIGSTOP');
    await says(page, /^The recognizer is not answering/);
    expect(await page.getAttribute('#state', 'data-state')).toBe('trouble');
    engine.process.signal('SIGCONT');
    await expect.poll(() => settledText(page), { timeout: 45_000 }).toBe(oneTurn.text);
    await sees(page, '#state').toEqual(['Listening']);
  });

  test('asks for a token, says what is wrong with one, and takes the kept audio on after one expires', async () => {
    const { gateway } = await startOrdinaryGateway();
    const page = await open(gateway.url, { hears: oneTurn.path, fakeClock: true });
    const offers: string[] = [];
    const devtools = await page.context().newCDPSession(page);
    devtools.on('Network.webSocketWillSendHandshakeRequest', ({ request }) => {
      offers.push(request.headers['Sec-WebSocket-Protocol']);
    });
    await devtools.send('Network.enable');
    await page.evaluate(() => {
      const { send } = WebSocket.prototype;
      WebSocket.prototype.send = function (data) {
        window.socket = this;
        send.call(this, data);
      };
    });
    for (const [pasted, fault] of [
      ['“nonsense”', 'not a token'],
      [await token('acme', { scopes: ['stt:usage'] }), 'lacks the scope stt:listen'],
      [await token('acme', { scopes: ['stt:listen'], ttlSeconds: 86_400 }), 'lasts over an hour'],
    ]) {
      await paste(page, pasted);
      await sees(page, '#token-fault').toEqual([expect.stringMatching(`${fault}.*belay token --tenant NAME`)]);
    }
    await paste(page, await token('acme', { ttlSeconds: 86_400 }));
    await sees(page, '#model').toEqual(['english']);
    expect(await page.inputValue('#token')).toBe('');

    const heard = await countAudio(page);
    await button(page, 'Start talking').click();
    await sees(page, '#state').toEqual(['Listening']);
    const { scope, exp = 0, iat = 0 } = decodeJwt(offers[0].replace('bearer, ', ''));
    expect([scope, exp - iat]).toEqual(['stt:listen', 900]);
    await heard(0.5);
    await page.clock.setSystemTime(Date.now() + 16 * 60_000);
    await page.evaluate('socket.close()');
    await says(page, /^Your token has expired: paste another\. Your audio is being kept/);
    await heard(oneTurn.seconds + 0.5);
    await paste(page, await token('acme'));
    await sees(page, '#state').toEqual(['Listening']);
    await button(page, 'Stop').click();
    await sees(page, '#state').toEqual(['Ready']);
    expect(await settledText(page)).toBe(oneTurn.text);
  });
});
