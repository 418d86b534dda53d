/** The language that a session's jobs ask for. Detection on a short turn is unreliable, so a reliable result is kept. */
export class SpokenLanguage {
  /** By the client. */
  asked: string | undefined;
  /** By a model, in enough speech to go by. */
  found: string | undefined;
  /** The best that is known, though a short turn may be all that it rests on. */
  likeliest: string | undefined;
  #detecting: boolean;

  constructor(asked: string | undefined, found: string | undefined) {
    this.asked = asked;
    this.found = this.likeliest = found;
    this.#detecting = found === undefined;
  }

  /** The client expects several, so each phrase is to be heard in its own. */
  get mixed(): boolean {
    return this.asked?.toLowerCase() === 'multi';
  }

  /** The next result may still decide it. */
  get detecting(): boolean {
    return this.asked === undefined && this.#detecting;
  }

  /** Takes what a job with words in it reported. `sure`: it held enough speech to go by. */
  heard(language: string | undefined, sure: boolean): void {
    this.likeliest = language ?? this.likeliest;
    if (!this.detecting || (language !== undefined && !sure)) return;
    this.#detecting = false;
    this.found = language;
  }
}
