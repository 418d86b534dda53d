// The two panels beside the transcript: "Connect an app", and the model.
import type { Word } from '../client/types.js';
import type { ListedModel, Paths } from './access.js';
import { element, find } from './dom.js';

/** With any path that a proxy puts before the gateway's. */
export const GATEWAY_URL = new URL('.', location.href).href.replace(/\/$/, '');

const IN_A_CLONE: Paths = {
  command: 'node dist/cli/main.js',
  sample: 'samples/three-turns.wav',
  client: 'belay-stt/client',
};

/** Writes commands that run as they are, in one terminal. `dev` has the paths that a `belay dev` gave for its folder. */
export function showHowToConnect(dev?: Paths): void {
  const { command, sample, client } = dev ?? IN_A_CLONE;
  find('#terminal').textContent = dev
    ? 'Run these in one terminal, in the folder where you started Belay.'
    : 'Run these in one terminal, in a built clone of Belay, with this gateway’s BELAY_SECRET set.';
  find('#address').textContent = GATEWAY_URL;
  find('#openai-address').textContent = `${GATEWAY_URL}/v1`;
  find('#token-command').textContent = `export BELAY_TOKEN=$(${command} token --tenant ${dev ? 'dev' : 'demo'})`;
  find('#curl').textContent = `curl -H "Authorization: Bearer $BELAY_TOKEN" \\
  --data-binary @${sample} \\
  ${GATEWAY_URL}/v1/listen`;
  find('#snippet').textContent = `node --input-type=module - ${sample} <<'JS'
import { readFileSync } from 'node:fs';
import { listen } from '${client}';

const stream = listen({
  url: '${GATEWAY_URL}',
  token: process.env.BELAY_TOKEN,
});
const wav = readFileSync(process.argv[2]);
// After the header: 16-bit samples, at 16 kHz
stream.send(wav.subarray(44));
stream.close();
for await (const { type, text } of stream) {
  if (type === 'final' && text) console.log(text);
}
JS`;
}

const CALLSIGN_WORDS = [
  'hello yes stop please thanks goodbye',
  'zero one two three four five six seven eight nine',
  'alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike ' +
    'november oscar papa quebec romeo sierra tango uniform victor whiskey xray yankee zulu',
];

/** `callsign` lists the words that it knows, and marks those that have been heard. */
const listedWords = new Map<string, HTMLElement>();
for (const group of CALLSIGN_WORDS) {
  const list = find('#vocabulary').appendChild(element('ul'));
  for (const word of group.split(' ')) listedWords.set(word, list.appendChild(element('li', word)));
}

export function showModel({ name, runtime, languages }: ListedModel): void {
  find('#model-panel').hidden = false;
  find('#model').textContent = name;
  find('#offline').hidden = runtime !== 'offline';
  find('#languages').textContent = languages.length > 1 ? `It knows ${languages.length} languages.` : '';
  find('#vocabulary').hidden = name !== 'callsign';
}

export function markHeard(words: readonly Word[]): void {
  for (const { text } of words) listedWords.get(text)?.classList.add('heard');
}

export function clearMarks(): void {
  for (const item of listedWords.values()) item.classList.remove('heard');
}
