import { randomUUID } from 'node:crypto';
import { type Gap, transcriptOf } from '../../protocol/common.js';
import type { ServerEventBody } from '../../protocol/realtime.js';
import type { Final, Word } from '../../session/events.js';

const toMs = (seconds: number): number => Math.round(seconds * 1000);

/**
 * One turn, from its first sound to its transcript. Each method gives the events that tell the client of it. Times are
 * seconds of all the audio that the client has appended.
 */
export class Item {
  readonly id = `item_${randomUUID().replaceAll('-', '')}`;
  speechStarted = false;
  #start: number;
  /** The text of its finals. */
  #text = '';
  /** Its deltas, joined. */
  #sent = '';
  #truncated = false;
  readonly #languages = new Set<string>();
  readonly #gaps: Gap[] = [];

  constructor(start: number) {
    this.#start = start;
  }

  /** There is nothing to tell the client about it. */
  get empty(): boolean {
    return !this.speechStarted && this.#text === '' && this.#sent === '' && this.#gaps.length === 0;
  }

  startSpeech(at: number): ServerEventBody[] {
    if (this.speechStarted) return [];
    this.speechStarted = true;
    this.startNoSoonerThan(at);
    return [{ type: 'input_audio_buffer.speech_started', item_id: this.id, audio_start_ms: toMs(this.#start) }];
  }

  addFinal({ words, gaps, truncated, language }: Final, seconds: (position: number) => number): void {
    if (language && words.length > 0) this.#languages.add(language);
    this.#text = this.#textWith(words);
    this.#gaps.push(...gaps.map(({ start, end }) => ({ start: seconds(start), end: seconds(end) })));
    this.#truncated ||= truncated;
  }

  /** What is new in its finals and the `settled` words after them. If a sent word has changed, the transcript mends it. */
  delta(settled: readonly Word[] = []): ServerEventBody[] {
    const text = this.#textWith(settled);
    if (text.length <= this.#sent.length || !text.startsWith(this.#sent)) return [];
    const delta = text.slice(this.#sent.length);
    this.#sent = text;
    return [{ type: 'conversation.item.input_audio_transcription.delta', item_id: this.id, content_index: 0, delta }];
  }

  /** It takes no more audio. Its text may be yet to come. */
  commit(at: number, previousId: string | null): ServerEventBody[] {
    const { id } = this;
    const stopped = { type: 'input_audio_buffer.speech_stopped', item_id: id, audio_end_ms: toMs(at) } as const;
    return [
      ...(this.speechStarted ? [stopped] : []),
      { type: 'input_audio_buffer.committed', item_id: id, previous_item_id: previousId },
      {
        type: 'conversation.item.added',
        previous_item_id: previousId,
        item: { id, type: 'message', status: 'completed', role: 'user', content: [{ type: 'input_audio' }] },
      },
    ];
  }

  /** For an item that was opened before it was known where the last one ended. */
  startNoSoonerThan(at: number): void {
    this.#start = Math.max(this.#start, at);
  }

  /** Its last event, which follows its last delta. */
  outcome(end: number): ServerEventBody {
    const content = { item_id: this.id, content_index: 0 } as const;
    const partial = this.#truncated || this.#gaps.length > 0;
    if (partial && this.#text === '') {
      const error = { type: 'server_error', code: 'INCOMPLETE', message: 'this turn could not be transcribed' };
      return { type: 'conversation.item.input_audio_transcription.failed', ...content, error };
    }
    return {
      type: 'conversation.item.input_audio_transcription.completed',
      ...content,
      transcript: this.#text,
      usage: { type: 'duration', seconds: toMs(Math.max(0, end - this.#start)) / 1000 },
      ...(this.#languages.size > 0 && { languages: [...this.#languages].map((code) => ({ code })) }),
      ...(partial && { belay: { truncated: this.#truncated, gaps: this.#gaps } }),
    };
  }

  #textWith(words: readonly Word[]): string {
    return transcriptOf([{ text: this.#text, joined: false }, ...words]);
  }
}
