import { find } from './dom.js';

/** With any path that a proxy puts before the gateway's. */
export const GATEWAY_URL = new URL('.', location.href).href.replace(/\/$/, '');

export function showHowToConnect(tenant: string): void {
  find('#address').textContent = GATEWAY_URL;
  find('#token-command').textContent = `TOKEN=$(belay token --tenant ${tenant})`;
  find('#curl').textContent =
    `curl -H "Authorization: Bearer $TOKEN" --data-binary @speech.wav ${GATEWAY_URL}/v1/listen`;
  find('#snippet').textContent = `import { listen } from 'belay-stt/client';

const stream = listen({ url: '${GATEWAY_URL}', token });
// 16-bit samples, at 16 kHz
microphone.on('data', (audio) => stream.send(audio));
for await (const event of stream) {
  if (event.type === 'final') console.log(event.text);
}`;
}
