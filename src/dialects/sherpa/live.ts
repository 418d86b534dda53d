import { z } from 'zod';
import { gap, spaceBefore, transcriptOf } from '../../protocol/common.js';
import { DONE, DONE_REPLY, sherpaResult } from '../../protocol/sherpa.js';
import { textQuery } from '../../protocol/text-options.js';
import type { Final, Range, SessionEvent, Word } from '../../session/events.js';
import type { Command, LiveDialect, LiveProtocol } from '../dialect.js';
import { commonOptions, endpointingMsOf, endpointingOption, textOptionsOf } from '../options.js';

// The stock servers' defaults, which their clients were written against.
const SAMPLE_RATE = 16_000;
const ENDPOINTING_MS = 1200;
const SEGMENT_SECONDS = 20;
/** Every message repeats its whole segment, so one has to end even with endpoints off. */
const SEGMENT_SECONDS_WITHOUT_ENDPOINTS = 180;

const sherpaOptions = commonOptions
  .pick({ model: true, language: true, sample_rate: true, traceparent: true })
  .extend({ endpointing: endpointingOption, ...textQuery.shape });

const sherpaMessage = sherpaResult
  .omit({ ys_probs: true, draining: true })
  .required()
  .extend({ gaps: z.array(gap).optional().describe("Belay's own: audio in this segment that was not transcribed") });

export const sherpaProtocol: LiveProtocol<z.output<typeof sherpaOptions>> = {
  path: '/v1/sherpa',
  summary: "Transcribe live audio over a WebSocket, in the protocol of sherpa-onnx's servers, which ends with `Done!`",
  query: sherpaOptions,
  messages: sherpaMessage,
  negotiate: ({ query }) => {
    const { model, language, sample_rate: sampleRate = SAMPLE_RATE } = query;
    const endpointingMs = endpointingMsOf(query.endpointing, ENDPOINTING_MS);
    const format = { encoding: 'linear32', sampleRate };
    const segmentSeconds = endpointingMs === null ? SEGMENT_SECONDS_WITHOUT_ENDPOINTS : SEGMENT_SECONDS;
    return {
      request: { model, language, format, endpointingMs, text: textOptionsOf(query) },
      open: (stream) => new SherpaLive(stream.sampleRate, segmentSeconds),
    };
  },
};

/** The protocol of sherpa-onnx's C++ server. A segment is a turn, so it may hold several of the session's finals. */
class SherpaLive implements LiveDialect {
  readonly #sampleRate: number;
  readonly #maxSegmentSamples: number;
  #segment = 0;
  #start = 0;
  #words: Word[] = [];
  #gaps: Range[] = [];
  #done = false;

  constructor(sampleRate: number, maxSegmentSeconds: number) {
    this.#sampleRate = sampleRate;
    this.#maxSegmentSamples = sampleRate * maxSegmentSeconds;
  }

  read(text: string): Command[] {
    this.#done = text === DONE;
    // The C++ server ignores any other text, so a client may be using it as a heartbeat.
    return [{ type: this.#done ? 'close' : 'keepAlive' }];
  }

  render(event: SessionEvent): string[] {
    if (event.type === 'interim') return [this.#message([...this.#words, ...event.words], false, false)];
    return event.type === 'final' ? this.#final(event) : [];
  }

  closing(): string[] {
    return [DONE_REPLY];
  }

  #final({ words, gaps, end, speechFinal, cause }: Final): string[] {
    this.#words.push(...words);
    this.#gaps.push(...gaps);
    const spoke = this.#words.length > 0;
    const closed = cause === 'close';
    if (spoke && !speechFinal && !closed && end - this.#start < this.#maxSegmentSamples) return [];
    const message = this.#message(this.#words, true, closed && this.#done);
    if (spoke) this.#segment++;
    this.#start = end;
    this.#words = [];
    this.#gaps = [];
    return [message];
  }

  #message(words: readonly Word[], final: boolean, last: boolean): string {
    const seconds = (samples: number): number => samples / this.#sampleRate;
    const gaps = this.#gaps.map(({ start, end }) => ({ start: seconds(start), end: seconds(end) }));
    return JSON.stringify({
      text: transcriptOf(words),
      tokens: words.map((word) => spaceBefore(word) + word.text),
      timestamps: words.map(({ start }) => seconds(start - this.#start)),
      segment: this.#segment,
      start_time: seconds(this.#start),
      is_final: final,
      is_eof: last,
      gaps: gaps.length > 0 ? gaps : undefined,
    } satisfies z.infer<typeof sherpaMessage>);
  }
}
