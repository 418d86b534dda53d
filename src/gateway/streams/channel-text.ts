import { languageFor } from '../../backend/languages.js';
import type { StreamSettings } from '../../dialects/dialect.js';
import type { ForcedOptions, TextOptions } from '../../protocol/text-options.js';
import type { SessionEvent } from '../../session/events.js';
import { redactableLanguage, type TextSettings, textSettings } from '../../text/settings.js';
import { TextStage } from '../../text/stage.js';
import type { RequestNote } from '../http/request-note.js';
import type { Admitted } from './admitted.js';

/** One channel's text stage, kept in step with the client's options and the language that is spoken. */
export class ChannelText {
  readonly stage: TextStage;
  /** The key terms that it began with. */
  readonly terms: readonly string[];
  readonly #forced: ForcedOptions;
  readonly #note: RequestNote;
  /** The text is English, whatever is spoken. */
  readonly #translated: boolean;
  /** The pool's, if it serves only one. It applies whenever the client names none. */
  readonly #poolLanguage: string | undefined;
  #asked: TextOptions;
  #language: string | undefined;

  constructor({ request, pool, lease, note, live, checkpoint }: Admitted) {
    this.#poolLanguage = languageFor(undefined, pool.languages);
    this.#forced = lease.limits.options ?? {};
    this.#note = note;
    this.#translated = request.task === 'translate';
    this.#asked = request.text ?? {};
    this.#language = request.language ?? this.#poolLanguage;
    const settings = this.#settings();
    this.stage = new TextStage(settings, live, checkpoint ?? request.after ?? null);
    this.terms = settings.terms;
  }

  /** Returns the language for the session to take. It throws if redaction cannot go on in the one asked for. */
  configure(settings: StreamSettings): string | undefined {
    if ('language' in settings) {
      this.#language = redactableLanguage(settings.language, this.#asked, this.#forced) ?? this.#poolLanguage;
    }
    this.#asked = { ...this.#asked, ...settings.text, redact: this.#asked.redact };
    this.stage.configure(this.#settings());
    return this.#language;
  }

  take(event: SessionEvent, closedByClient: boolean): readonly SessionEvent[] {
    const detected = event.type === 'final' && event.words.length > 0 ? event.language : undefined;
    if (detected && detected !== this.#language) {
      this.#language = detected;
      this.stage.configure(this.#settings());
    }
    return this.stage.take(event, closedByClient);
  }

  #settings(): TextSettings {
    const settings = textSettings(this.#asked, this.#forced, this.#translated ? 'en' : this.#language);
    for (const { option, reason } of settings.unapplied) this.#note.ignore(option, reason);
    return settings;
  }
}
