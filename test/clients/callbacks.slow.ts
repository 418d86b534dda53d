import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { installed } from '../support/processes.js';
import { clip } from '../support/speech.js';
import { TenantSite, textOf } from '../support/tenant-site.js';
import { drive, RUN } from './driver.js';

const INSTALL_TIMEOUT_MS = 900_000;
const speech = clip('three-turns');

describe.skipIf(!installed('python3'))("Deepgram's SDKs", () => {
  const site = new TenantSite();
  let engine: Engine;
  let gateway: Gateway;

  beforeAll(async () => {
    await promisify(execFile)(RUN, ['install']);
    [engine] = await Promise.all([startEngine(), site.start()]);
    gateway = await startGateway({ pools: { p: { backends: [engine.url] } }, outbound: { allow: [site.origin] } });
  }, INSTALL_TIMEOUT_MS);

  afterEach(() => vi.unstubAllEnvs());
  afterAll(() => Promise.all([gateway?.kill(), engine?.kill(), site.stop()]));

  describe.for(['deepgram-python', 'deepgram-js'])('%s', (name) => {
    async function transcribe(byLink: boolean) {
      let downloads = 0;
      const link = site.link((_, response) => {
        downloads++;
        response.end(readFileSync(speech.path));
      });
      if (byLink) vi.stubEnv('AUDIO_URL', link);
      const report = await drive(`${name} --prerecorded`, gateway.url, await token(), speech.path);
      expect(report.errors).toEqual([]);
      return { ...report, downloads: () => downloads };
    }

    test('transcribes by URL', async () => {
      const { text, downloads } = await transcribe(true);
      expect([text, downloads()]).toEqual([speech.text, 1]);
    });

    test.for(['a URL', 'an upload'])('gets the text of %s by callback', async (source) => {
      vi.stubEnv('CALLBACK_URL', site.hook);
      const { text, request_id: id = '', downloads } = await transcribe(source === 'a URL');
      expect([text, textOf(await site.delivered(id))]).toEqual(['', speech.text]);
      expect(downloads()).toBe(source === 'a URL' ? 1 : 0);
    });
  });
});
