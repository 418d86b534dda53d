import { fileURLToPath } from 'node:url';

/** The small model that ships in the package, for tests and for a first run with no network. */
export const CALLSIGN = {
  name: 'callsign',
  folder: fileURLToPath(new URL('../../models/callsign', import.meta.url)),
  words: [
    'zero one two three four five six seven eight nine',
    'alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike',
    'november oscar papa quebec romeo sierra tango uniform victor whiskey xray yankee zulu',
    'hello yes stop please thanks goodbye',
  ].flatMap((line) => line.split(' ')),
} as const;
