import { DONE, DONE_REPLY } from '../../../src/protocol/sherpa.js';
import { Model } from '../model.js';
import type { LegRecord } from '../trace.js';
import type { Decoder, FakeEngine, Peer } from './engine.js';
import { type Part, placeOf } from './plan.js';

export interface EngineLeg extends LegRecord {
  /** Whose audio it carried. */
  readonly parts: Set<Part>;
}

/** The server's end of one leg. It decodes with the simulator's model, and ends a stream as its flavour does. */
export class StreamDecoder implements Decoder {
  readonly leg: EngineLeg;
  readonly #engine: FakeEngine;
  readonly #peer: Peer;
  #model: Model | undefined;
  #heard = 0;
  #chunks = 0;
  #state: 'idle' | 'decoding' | 'over' = 'idle';
  /** How much it had heard when `Done` came. */
  #doneAt: number | undefined;

  constructor(engine: FakeEngine, peer: Peer) {
    this.#engine = engine;
    this.#peer = peer;
    this.leg = { parts: new Set(), sent: [], decoded: 0, mostUnanswered: 0, sentAfterEnd: false, closed: false };
    engine.legs.push(this.leg);
  }

  hear(samples: Int16Array) {
    const { heardAtMs } = this.#engine;
    const values = Array.from(samples, (sample) => {
      const place = placeOf(this.#engine.plan, sample);
      if (place) this.leg.parts.add(place.part);
      if (place && !heardAtMs.has(sample & 0xffff)) heardAtMs.set(sample & 0xffff, performance.now());
      this.leg.sent.push(place?.position ?? -1);
      return place ? place.position + 1 : 0;
    });
    const [part] = this.leg.parts;
    if (part && !this.#model) {
      this.#model = new Model(part.scenario);
      this.#model.hear(new Int16Array(this.#heard));
    }
    this.#model?.hear(values);
    this.#heard += values.length;
    this.#work();
  }

  text(text: string) {
    if (text !== DONE) return;
    this.#doneAt = this.#heard;
    this.hear(new Int16Array(this.#engine.plan.model.timing.serverPadding));
  }

  stop() {
    this.#state = 'over';
  }

  #work() {
    if (this.#state !== 'idle') return;
    const { timing, flavour, decodeMs } = this.#engine.plan.model;
    const needed = timing.window + this.#chunks * timing.chunk;
    if (this.#heard >= needed) {
      this.#state = 'decoding';
      this.#engine.host.after(decodeMs * (0.5 + Math.random()), () => {
        if (this.#state === 'over') return;
        this.#state = 'idle';
        this.#chunks++;
        // The Python server gives one result for all that its padding completes.
        if (!(flavour === 'python' && needed > this.#doneAt)) this.#reply({});
        this.#work();
      });
    } else if (this.#doneAt !== undefined) {
      this.stop();
      if (flavour === 'cpp') this.#peer.message(DONE_REPLY);
      else this.#reply(flavour === 'engine' ? { is_eof: true } : {});
      if (flavour === 'python') this.#peer.close(1000);
    }
  }

  #reply(flags: object) {
    const { timing, flavour } = this.#engine.plan.model;
    const decoded = this.#chunks * timing.chunk;
    const nothing = flavour === 'python' ? { text: '' } : { text: '', tokens: [], timestamps: [] };
    const result = this.#model?.result(decoded) ?? nothing;
    this.#peer.message(JSON.stringify({ ...result, ...flags, draining: this.#engine.draining || undefined }), () => {
      this.leg.decoded = decoded;
    });
  }
}
