// A recognizer that costs nothing must still be checked, so its words are planted in the audio as single samples.
import { CALLSIGN } from '../../src/models/catalogue.js';

/** The sample `MARKER + n` stands for word n. */
export const MARKER = 32_000;

export const wordAt = (n: number): string => CALLSIGN.words[n % CALLSIGN.words.length] as string;
