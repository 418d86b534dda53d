// "Connect an app". Its blocks run as they are, one after the other in one terminal.
import type { Paths } from './access.js';
import { copyOnClick, find } from './dom.js';

/** With any path that a proxy puts before the gateway's. */
export const GATEWAY_URL = new URL('.', location.href).href.replace(/\/$/, '');

const IN_A_CLONE: Paths = {
  command: 'node dist/cli/main.js',
  sample: 'samples/three-turns.wav',
  client: 'belay-stt/client',
};

export function offerCopyButtons(): void {
  for (const block of document.querySelectorAll('#connect .block')) {
    copyOnClick(find('button', block), () => find('pre', block).textContent);
  }
}

/** `dev` is what a `belay dev` has said of the folder that it runs in. */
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
