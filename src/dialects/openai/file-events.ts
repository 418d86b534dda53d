// A transcript as OpenAI's server-sent events. The deltas, joined, are the text that ends them.
import type { BelayError } from '../../protocol/errors.js';
import { spaceBefore } from '../../protocol/spacing.js';
import type { FileTranscript, Passage } from '../file-transcript.js';
import { jsonParts } from '../lazy-json.js';
import { openAiErrors } from './errors.js';
import { diarizedSegment } from './file-reply.js';

const event = (value: object): string => `data: ${[...jsonParts(value)].join('')}\n\n`;

export class TranscriptEvents {
  readonly #withSpeakers: boolean;
  #text = '';
  #count = 0;

  constructor(withSpeakers: boolean) {
    this.#withSpeakers = withSpeakers;
  }

  sentence(sentence: Passage, sampleRate: number): string {
    const spaced = sentence.words.map((word) => spaceBefore(word) + word.text).join('');
    const delta = this.#text === '' ? spaced.trimStart() : spaced;
    this.#text += delta;
    if (this.#withSpeakers) return event(diarizedSegment(sentence, this.#count++, sampleRate));
    return event({ type: 'transcript.text.delta', delta });
  }

  /** The headers have long gone, so this carries the warnings. */
  done({ warnings }: FileTranscript): string {
    const done = { type: 'transcript.text.done', text: this.#text };
    return `${event(warnings.length > 0 ? { ...done, warnings } : done)}data: [DONE]\n\n`;
  }

  /** OpenAI's clients throw at any event with an `error`. */
  failed(error: BelayError): string {
    return event({ type: 'error', ...openAiErrors.body(error) });
  }
}
