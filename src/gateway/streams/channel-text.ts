import { languageFor } from '../../backend/languages.js';
import type { StreamSettings } from '../../dialects/dialect.js';
import { transcriptOf } from '../../protocol/common.js';
import { isMulti, MULTI } from '../../protocol/languages.js';
import type { TextOptions } from '../../protocol/text-options.js';
import type { SessionEvent } from '../../session/events.js';
import { TextLanguage } from '../../text/language.js';
import { redactableLanguage, type TextSettings, textSettings } from '../../text/settings.js';
import { TextStage } from '../../text/stage.js';
import type { Admitted } from './admission.js';

/** One channel's text stage, kept in step with the client's options and the language that is spoken. */
export class ChannelText {
  readonly stage: TextStage;
  readonly #admitted: Admitted;
  /** The pool's, if it serves only one. It applies whenever the client names none. */
  readonly #poolLanguage: string | undefined;
  /** For a model that knows several languages, and does not say which it heard. */
  readonly #textLanguage: TextLanguage | undefined;
  #asked: TextOptions;
  #language: string | undefined;
  #detecting: boolean;

  constructor(admitted: Admitted) {
    const { request, pool, policy, checkpoint, slots } = admitted;
    this.#admitted = admitted;
    this.#poolLanguage = languageFor(undefined, pool.languages);
    this.#textLanguage = pool.languages && !this.#poolLanguage ? new TextLanguage(pool.languages) : undefined;
    this.#asked = request.text ?? {};
    this.#language = request.language ?? this.#poolLanguage;
    this.#detecting = isMulti(this.#language ?? MULTI);
    const settings = this.#settings();
    this.stage = new TextStage(settings, policy.urgent, checkpoint ?? request.after ?? null, slots.length);
  }

  /** Returns the settings for the session to take. It throws if redaction cannot go on in the language asked for. */
  configure(settings: StreamSettings): StreamSettings {
    if ('language' in settings) {
      const { options: forced = {} } = this.#admitted.lease.limits;
      this.#language = redactableLanguage(settings.language, this.#asked, forced) ?? this.#poolLanguage;
      this.#detecting = isMulti(this.#language ?? MULTI);
    }
    this.#asked = { ...this.#asked, ...settings.text, redact: this.#asked.redact };
    this.stage.configure(this.#settings());
    return 'language' in settings ? { ...settings, language: this.#language } : settings;
  }

  take(event: SessionEvent, closedByClient: boolean): readonly SessionEvent[] {
    if (event.type !== 'final' || event.words.length === 0) return this.stage.take(event, closedByClient);
    const language =
      event.language ?? (this.#detecting ? this.#textLanguage?.after(transcriptOf(event.words)) : undefined);
    if (language && language !== this.#language) {
      this.#language = language;
      this.stage.configure(this.#settings());
    }
    return this.stage.take({ ...event, language }, closedByClient);
  }

  #settings(): TextSettings {
    const { request, lease, note } = this.#admitted;
    const language = request.task === 'translate' ? 'en' : this.#language;
    const settings = textSettings(this.#asked, lease.limits.options ?? {}, language);
    for (const { option, reason } of settings.unapplied) note.ignore(option, reason);
    return settings;
  }
}
