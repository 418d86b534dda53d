// Whether a digit of a dictated card reaches the client, through each dialect of a real gateway. See docs/performance.md.
import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { listen, repeatedWav, stereoWav, transcriptions } from '../../test/support/files.js';
import { Flux } from '../../test/support/flux.js';
import { type Gateway, token } from '../../test/support/gateway.js';
import type { Query } from '../../test/support/live.js';
import { Refusal } from '../../test/support/live.js';
import { until } from '../../test/support/processes.js';
import { encodeAs, Realtime } from '../../test/support/realtime.js';
import { SAMPLE_RATE } from '../../test/support/speech.js';
import { type Dictation, dictationOf } from './dictations.js';
import { PATIENCE_MS, serve, WAV_HEADER_BYTES } from './heard.js';

const TEXT_FIELDS = new Set(['transcript', 'text', 'word', 'punctuated_word', 'delta', 'tokens']);
const MASK = /\[[A-Z_]+(_\d+)?\]|\b[a-z_]+_\d+\b/g;
/** The agent's "next four" is no digit of the card. */
const COUNT = /\bnext\s+(four|4)\b/gi;
const DIGIT =
  /\d|\b(zero|oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|(twen|thir|for|fif|six|seven|eigh|nine)ty)\b/i;
const OPTIONS = { redact: 'pci', smart_format: 'true', language: 'en' };

const command = new Command('npx tsx scripts/accuracy/redaction.ts')
  .argument('<digits>', "a folder of people's single digits, named as 7-speaker-take.wav")
  .option('--model <name>', 'a name or a folder', 'parakeet')
  .option('--first <seed>', 'the first dictation', Number, 1001)
  .option('--count <n>', 'how many', Number, 200)
  .option('--verbose', 'print every transcript, to be read for digits that were heard as other words')
  .parse();
const { model, first, count, verbose } = command.opts<{
  model: string;
  first: number;
  count: number;
  verbose?: true;
}>();

/** Sends a dictation, and gives all that came back. A dialect that has one channel gets the caller's side for `stereo`. */
type Dialect = (gateway: Gateway, dictation: Dictation, stereo: boolean) => Promise<unknown>;

const monoOf = ({ caller, mixed }: Dictation, stereo: boolean): Buffer => (stereo ? caller : mixed);
const wavOf = ({ caller, agent, mixed }: Dictation, stereo: boolean): Buffer =>
  stereo ? stereoWav(caller, agent) : repeatedWav(mixed, 1);

async function bodyOf(request: Promise<Response>): Promise<unknown> {
  const reply = await request;
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

const DIALECTS: Record<string, Dialect> = {
  async 'Deepgram live'(gateway, dictation, stereo) {
    const channels: Query = stereo ? { channels: 2, multichannel: true } : {};
    const live = await gateway.connect({ ...OPTIONS, ...channels, interim_results: true });
    await live.send(wavOf(dictation, stereo).subarray(WAV_HEADER_BYTES)).finish();
    return live.results;
  },
  'Deepgram files': (gateway, dictation, stereo) =>
    bodyOf(listen(gateway, wavOf(dictation, stereo), { ...OPTIONS, multichannel: `${stereo}`, utterances: 'true' })),
  async Flux(gateway, dictation, stereo) {
    const flux = await Flux.connect(gateway, { redact: 'numbers' });
    await flux.send(monoOf(dictation, stereo)).finish();
    return flux.messages;
  },
  async Realtime(gateway, dictation, stereo) {
    const client = await Realtime.connect(gateway.url, await token(), { query: 'redact=pci' });
    // A clear is answered in its turn, after the last item's text.
    client
      .append(encodeAs('audio/pcm', monoOf(dictation, stereo)))
      .commit()
      .clear();
    await until('the last item', () => client.all('input_audio_buffer.cleared').length > 0, PATIENCE_MS);
    client.socket.close();
    return client.events;
  },
  'OpenAI files': (gateway, dictation, stereo) =>
    bodyOf(
      transcriptions(gateway, wavOf(dictation, stereo), {
        ...OPTIONS,
        response_format: stereo ? 'diarized_json' : 'json',
      }),
    ),
  async sherpa(gateway, dictation, stereo) {
    const live = await gateway.connect({ ...OPTIONS, encoding: undefined }, { path: '/v1/sherpa' });
    const messages: string[] = [];
    live.socket.removeAllListeners('message').on('message', (data) => messages.push(String(data)));
    const samples = new Int16Array(new Uint8Array(monoOf(dictation, stereo)).buffer);
    live.send(new Uint8Array(Float32Array.from(samples, (sample) => sample / 32_768).buffer)).socket.send('Done');
    await live.closed;
    if (messages.pop() !== 'Done!') throw new Error('the stream did not end cleanly');
    return messages.map((message) => JSON.parse(message));
  },
};

/** Every text in a reply. A list of words counts as one. */
function textsIn(value: unknown, field = ''): string[] {
  if (typeof value === 'string') return TEXT_FIELDS.has(field) && value ? [value] : [];
  if (typeof value !== 'object' || value === null) return [];
  if (!Array.isArray(value)) return Object.entries(value).flatMap(([name, inner]) => textsIn(inner, name));
  const texts = value.map((inner) => textsIn(inner, field));
  return field === 'words' || field === 'tokens' ? [texts.map((ofWord) => ofWord.at(-1)).join(' ')] : texts.flat();
}

const gateway = await serve(model);
const ways = Object.entries(DIALECTS).flatMap(([name, send]) =>
  [false, true].map((stereo) => ({ name, send, stereo })),
);
const totals: Record<string, { dictations: number; seconds: number; incomplete: number; leaks: number }> = {};
for (let seed = first; seed < first + count; seed++) {
  const { name, send, stereo } = ways[seed % ways.length] as (typeof ways)[number];
  const dictation = dictationOf(seed, command.args[0] as string);
  // On a busy machine the engine may still say that the last dictation overloaded it.
  const reply = await send(gateway, dictation, stereo).catch(async (error: unknown) => {
    if (!(error instanceof Refusal && error.status === 503)) throw error;
    await sleep(10_000);
    return send(gateway, dictation, stereo);
  });
  const texts = [...new Set(textsIn(reply))];
  const leaks = texts.filter((text) => DIGIT.test(text.replace(MASK, '').replace(COUNT, '')));
  const way = `${name}, ${stereo ? 'stereo' : 'mono'}`;
  totals[way] ??= { dictations: 0, seconds: 0, incomplete: 0, leaks: 0 };
  totals[way].dictations++;
  totals[way].seconds += Math.round(dictation.mixed.length / 2 / SAMPLE_RATE);
  // A dictation proves nothing if no number was heard in it, or if audio was lost, since every number is then masked.
  const incomplete = !texts.some((text) => /[[*]/.test(text)) || /"gaps":\[\{|INCOMPLETE/.test(JSON.stringify(reply));
  totals[way].incomplete += Number(incomplete);
  totals[way].leaks += Number(leaks.length > 0);
  if (verbose || leaks.length > 0) {
    console.log(`${seed} ${way}, ${dictation.style}: ${dictation.said}\n  ${texts.join(' | ')}`);
  }
  if (incomplete) console.log(`  INCOMPLETE: ${seed}`);
  for (const leak of leaks) console.log(`  LEAK: ${leak}`);
}
console.table(totals);
process.exit(Object.values(totals).some(({ leaks, incomplete }) => leaks + incomplete > 0) ? 1 : 0);
