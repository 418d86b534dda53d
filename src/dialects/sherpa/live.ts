import { z } from 'zod';
import { gap, spaceBefore, transcriptOf } from '../../protocol/common.js';
import { DONE, DONE_REPLY, sherpaResult } from '../../protocol/sherpa.js';
import { textQuery } from '../../protocol/text-options.js';
import type { Final, Range, SessionEvent, Word } from '../../session/events.js';
import {
  type Command,
  controlText,
  type LiveDialect,
  type LiveProtocol,
  type Negotiated,
  type StreamFacts,
  type StreamRequest,
} from '../dialect.js';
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
  negotiate({ query }): Negotiated {
    const request = requestOf(query);
    return { request, open: (stream) => new SherpaLive(stream, request) };
  },
};

function requestOf(options: z.output<typeof sherpaOptions>): StreamRequest {
  const { model, language, sample_rate: sampleRate = SAMPLE_RATE } = options;
  const endpointingMs = endpointingMsOf(options.endpointing);
  const format = { encoding: 'linear32', sampleRate };
  return {
    model,
    language,
    format,
    text: textOptionsOf(options),
    endpointingMs: endpointingMs === undefined ? ENDPOINTING_MS : endpointingMs,
  };
}

/** The protocol of sherpa-onnx's C++ server. A segment is a turn, so it may hold several of the session's finals. */
class SherpaLive implements LiveDialect {
  readonly #sampleRate: number;
  readonly #maxSegmentSamples: number;
  #segment = 0;
  #start = 0;
  #words: Word[] = [];
  #gaps: Range[] = [];
  #done = false;

  constructor({ sampleRate }: StreamFacts, { endpointingMs }: StreamRequest) {
    this.#sampleRate = sampleRate;
    this.#maxSegmentSamples =
      sampleRate * (endpointingMs === null ? SEGMENT_SECONDS_WITHOUT_ENDPOINTS : SEGMENT_SECONDS);
  }

  read(frame: Uint8Array, binary: boolean): Command[] {
    if (binary) return [{ type: 'audio', bytes: frame }];
    this.#done = controlText(frame) === DONE;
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
