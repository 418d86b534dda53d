// Where a real gateway meets the world. Import this before anything of the product's.
import { vi } from 'vitest';
import type { Activity } from '../../../src/contract/activity.js';
import { FRAME_SAMPLES } from '../scenario.js';
import type { Fleet } from './fleet.js';
import { placeOf } from './plan.js';

/** The one that is running. */
export const running: { fleet?: Fleet } = {};

/** Judges each sample by its client's script. */
class ScriptedDetector {
  readonly frameSamples = FRAME_SAMPLES;
  #frame: Activity[] = [];

  close() {}

  push(samples: Int16Array, judged: (activity: Activity) => void) {
    for (const sample of samples) {
      const { part, position } = placeOf(running.fleet.plan, sample);
      if (this.#frame.push(part.scenario.speech.activity[position]) < FRAME_SAMPLES) continue;
      const frame = this.#frame.splice(0);
      judged(frame.includes('speech') ? 'speech' : frame.includes('doubt') ? 'doubt' : 'floor');
    }
  }
}

/** Takes a token of the form `eyJ.TENANT.ID` at its word, since a signature is checked outside the world's time. */
class TrustingVerifier {
  close() {}

  async verify(token: string) {
    const [, tenant, id] = token.split('.');
    return { tenant, scopes: ['stt:listen'], tokenIds: [id], expiresAtSeconds: Infinity };
  }
}

vi.doMock('../../../src/tenancy/verifier.js', () => ({ Verifier: TrustingVerifier }));
vi.doMock('../../../src/voice/line-detector.js', () => ({ LineDetector: ScriptedDetector }));
vi.doMock('../../../src/backend/wire/dial.js', () => ({
  dialSocket: (url) => running.fleet.dial(url),
}));
vi.doMock('../../../src/store/open.js', () => ({ openStore: async () => running.fleet.connectStore() }));
vi.doMock('../../../src/telemetry/telemetry.js', async (original) => ({
  ...(await original<object>()),
  startTelemetry: async () => ({ shutdown: async () => {} }),
}));
vi.doMock('node:timers/promises', () => ({
  setTimeout: (ms: number) => new Promise((resolve) => setTimeout(resolve, ms)),
  setImmediate: () => new Promise((resolve) => setImmediate(resolve)),
}));
