import { expect, test } from 'vitest';
import { finalOf, interimOf, spoken, stageFor, wordsFrom } from './support.js';

test.for([{}, { punctuate: false }, { smart_format: true }])(
  'only a redacted word says that it is masked, with %o',
  (more) => {
    const options = { redact: ['pci'], replace: ['thanks:[CVV_9]'], ...more };
    const words = spoken('It is 4111-2222-3333-4445. Thanks.');
    for (const event of [interimOf(words), finalOf(words, 'close')]) {
      const written = wordsFrom(stageFor(options), event);
      expect(written.map(({ masked }) => masked === true)).toEqual([false, false, true, false]);
      expect(written[3].text).toContain('[CVV_9]');
    }
  },
);
