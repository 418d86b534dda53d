import { once } from 'node:events';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Engine, startEngine } from '../support/engine.js';
import { type Gateway, startGateway, token } from '../support/gateway.js';
import { installed, until } from '../support/processes.js';
import { COMPLETED, DELTA, encodeAs, Realtime } from '../support/realtime.js';
import { clip, silence } from '../support/speech.js';
import { startScriptedBackend } from './scripted-backend.js';

const [oneWord, oneTurn, threeTurns, noPause] = (['one-word', 'one-turn', 'three-turns', 'no-pause'] as const).map(
  clip,
);
const turns = threeTurns.phrases.map(({ text }) => text);
const pcm = (...audio: Uint8Array[]) => encodeAs('audio/pcm', Buffer.concat(audio));
const MANUAL = { turn_detection: null };

describe.skipIf(!installed('ffmpeg'))('/v1/realtime', () => {
  let engine: Engine;
  let french: Awaited<ReturnType<typeof startScriptedBackend>>;
  let gateway: Gateway;

  beforeAll(async () => {
    [engine, french] = await Promise.all([startEngine(), startScriptedBackend()]);
    gateway = await startGateway({
      pools: {
        english: { backends: [engine.url], languages: ['en'] },
        french: { backends: [french.url], languages: ['fr'] },
      },
      limits: { tenants: { single: { streams: 1 }, none: { streams: 0 }, fenced: { pools: ['english'] } } },
    });
    french.tokens = [' déjà', ' six'];
  });

  afterAll(() => {
    french?.close();
    return Promise.all([gateway?.kill(), engine?.kill()]);
  });

  const connect = async (query = '', tenant = 'acme') => Realtime.connect(gateway.url, await token(tenant), { query });
  const deltasOf = (client: Realtime, id: string) =>
    client
      .all(DELTA)
      .filter(({ item_id }) => item_id === id)
      .map(({ delta }) => delta);

  test.for([
    ['server_vad', 'audio/pcm'],
    ['server_vad', 'audio/pcmu'],
    ['server_vad', 'audio/pcma'],
    ['semantic_vad', 'audio/pcm'],
  ] as const)('%s on %s gives an item for each turn, one after the other', async ([detection, type]) => {
    const client = await connect('intent=transcription');
    client.update({ format: { type }, turn_detection: { type: detection } });
    client.append(encodeAs(type, Buffer.concat([threeTurns.pcm, silence(2)])));
    expect(await client.transcripts(3)).toEqual(turns);

    const names = client.events.map(({ type }) => type.split('.').at(-1)).join(' ');
    expect(names).toMatch(
      /^created updated( speech_started( delta)* speech_stopped committed added( delta)* completed){3}$/,
    );
    const ids = client.all(COMPLETED).map(({ item_id }) => item_id);
    expect(client.all('input_audio_buffer.committed').map((event) => event.previous_item_id)).toEqual([
      null,
      ...ids.slice(0, 2),
    ]);
    for (const [index, { start, end, text }] of threeTurns.phrases.entries()) {
      expect(deltasOf(client, ids[index]).join('')).toBe(text);
      const startMs = client.all('input_audio_buffer.speech_started')[index].audio_start_ms;
      const endMs = client.all('input_audio_buffer.speech_stopped')[index].audio_end_ms;
      expect(Math.abs(startMs - start * 1000)).toBeLessThan(500);
      // The second turn stops in the middle of a number.
      const patienceMs = detection === 'semantic_vad' && index === 1 ? 1500 : 0;
      expect(endMs - end * 1000 - patienceMs).toSatisfy((ms: number) => ms > 0 && ms < 900);
    }
  });

  test('without turn detection, deltas run ahead and one commit closes all of the audio', async () => {
    const client = await connect();
    client.update({ transcription: { model: 'gpt-realtime-whisper' } }).append(pcm(threeTurns.pcm, noPause.pcm));
    await client.wait(DELTA, 3);
    const text = `${threeTurns.text} ${noPause.text}`;
    expect(await client.commit().commit().transcripts(2)).toEqual([text, '']);

    const [{ item_id, usage }] = client.all(COMPLETED);
    expect(deltasOf(client, item_id).join('')).toBe(text);
    expect(usage.seconds).toBeCloseTo(threeTurns.seconds + noPause.seconds, 2);
    expect(client.all('session.updated')[0].session.audio.input.turn_detection).toBeNull();
    expect(client.all('input_audio_buffer.speech_started')).toEqual([]);
  });

  test('clear drops the audio since the last commit, and no other', async () => {
    const client = (await connect()).update(MANUAL);
    client.append(pcm(oneWord.pcm)).commit().append(pcm(noPause.pcm)).clear().append(pcm(oneTurn.pcm)).commit();
    expect(await client.transcripts(2)).toEqual([oneWord.text, oneTurn.text]);
    expect(client.all('input_audio_buffer.cleared')).toHaveLength(1);
  });

  test('the format may change between turns, and one append may hold minutes', async () => {
    const client = (await connect()).update(MANUAL);
    client.append(pcm(silence(120), oneTurn.pcm), 1e7).commit();
    client
      .update({ format: { type: 'audio/pcmu' } })
      .append(encodeAs('audio/pcmu', oneTurn.pcm))
      .commit();
    expect(await client.transcripts(2)).toEqual([oneTurn.text, oneTurn.text]);
  });

  test('a language in the settings moves the socket to its pool, within one stream of the limit', async () => {
    const client = await connect('', 'single');
    client
      .update({ ...MANUAL, transcription: { language: 'fr' } })
      .append(pcm(oneWord.pcm))
      .commit();
    client
      .update({ transcription: { languages: ['en'] } })
      .append(pcm(oneTurn.pcm))
      .commit();
    expect(await client.transcripts(2)).toEqual(['déjà six', oneTurn.text]);
    expect(client.all('session.updated')).toHaveLength(2);
  });

  test('settings that name no language keep that of the pool, so French is not formatted as English', async () => {
    const client = (await connect('model=french&numerals=true')).update(MANUAL);
    expect(await client.append(pcm(oneWord.pcm)).commit().transcripts(1)).toEqual(['déjà six']);
  });

  test('keywords mend the words that sound like them', async () => {
    const client = (await connect()).update({ ...MANUAL, transcription: { keywords: [oneTurn.text.toUpperCase()] } });
    expect(await client.append(pcm(oneTurn.pcm)).commit().transcripts(1)).toEqual([oneTurn.text.toUpperCase()]);
  });

  test.for([{ language: 'fr' }, { model: 'french' }])(
    'with redaction, an update to %j gets an error, and the session goes on',
    async (transcription) => {
      const client = (await connect('redact=pci')).update({ transcription }).append(pcm(oneWord.pcm, silence(1)));
      expect(await client.transcripts(1)).toEqual([oneWord.text]);
      expect(client.all('error')).toMatchObject([{ error: { message: expect.stringMatching(/language/) } }]);
      expect(client.all('session.updated')).toEqual([]);
    },
  );

  test.for([
    ['with a commit between', true],
    ['in one turn', false],
  ] as const)('G12: a card that is split over two pools is masked, %s', async ([, commits], { onTestFinished }) => {
    const backends = await Promise.all([startScriptedBackend(), startScriptedBackend()]);
    const [first, second] = backends.map(({ url }) => ({ backends: [url] }));
    const own = await startGateway({ pools: { first, second } });
    onTestFinished(() => own.kill().then(() => backends.forEach((backend) => void backend.close())));
    for (const backend of backends)
      backend.tokens = 'four five three two seven one nine eight thank you very much'.split(/(?= )/);
    backends[0].tokens = backends[0].tokens.slice(0, 8);
    const client = (await Realtime.connect(own.url, await token(), { query: 'redact=pci' })).update(MANUAL);
    client.append(pcm(oneTurn.pcm));
    if (commits) client.commit();
    client
      .update({ transcription: { model: 'second' } })
      .append(pcm(oneTurn.pcm))
      .commit();

    expect((await client.transcripts(commits ? 2 : 1)).at(-1)).toMatch(/\] thank you very much$/);
    const texts = [
      ...client.all(DELTA).map(({ delta }) => delta),
      ...client.all(COMPLETED).map((each) => each.transcript),
    ];
    expect(texts.join(' ')).not.toMatch(/four|five|three|two|seven|one|nine|eight/);
  });

  test.for(['a commit', 'a pause'])('%s is acknowledged while the engine has yet to answer', async (cause, context) => {
    const client = await connect();
    engine.process.signal('SIGSTOP');
    context.onTestFinished(() => engine.process.signal('SIGCONT'));
    if (cause === 'a commit') client.append(pcm(oneWord.pcm)).commit();
    else client.append(pcm(oneWord.pcm, silence(1)));
    await expect.poll(() => client.all('input_audio_buffer.committed'), { timeout: 15_000 }).toHaveLength(1);
    expect([client.all('input_audio_buffer.speech_stopped').length, client.all(COMPLETED).length]).toEqual([1, 0]);
    engine.process.signal('SIGCONT');
    expect(await client.transcripts(1)).toEqual([oneWord.text]);
  });

  test("the URL's model stands against one of OpenAI's in the settings", async () => {
    const client = await connect('model=french');
    client
      .update({ transcription: { model: 'gpt-realtime-whisper' } })
      .append(pcm(oneWord.pcm))
      .commit();
    expect(await client.transcripts(1)).toEqual(['déjà six']);
  });

  test.for([
    [{ type: 'response.create' }, /only transcribes/],
    [{ type: 'session.update', session: { type: 'realtime' } }, /only transcribes/],
    [{ type: 'session.update', session: { input_audio_format: 'g711_ulaw' } }, /beta/],
    [{ type: 'session.update', session: { audio: { input: { format: { rate: 16_000 } } } } }, /rate: must be 24000/],
    [{ type: 'session.update', session: { audio: { input: { transcription: { language: 'de' } } } } }, /en, fr/],
    [{ type: 'session.update', session: { audio: { input: { transcription: { model: 'french' } } } } }, /may not use/],
    [{ type: 'input_audio_buffer.append', audio: 'not base64!' }, /base64/],
    [{ type: 'input_audio_buffer.append', audio: '', extra: Array(40_000).fill(0) }, /64 KiB/],
  ] as const)('a bad event gets an error that says why, and the session goes on (%#)', async ([event, why]) => {
    const client = await connect('', 'fenced');
    client.send({ ...event, event_id: 'mine' }).append(pcm(oneWord.pcm, silence(1)));
    expect(await client.transcripts(1)).toEqual([oneWord.text]);
    expect(client.all('error')).toMatchObject([{ error: { message: expect.stringMatching(why) } }]);
    expect(client.all('error')[0].error.event_id).toBe('extra' in event ? null : 'mine');
  });

  test('limits and usage are those of any session', async () => {
    await expect(connect('', 'none')).rejects.toThrow(/429/);
    const client = (await connect('', 'metered')).update(MANUAL);
    await client.append(pcm(oneTurn.pcm)).commit().transcripts(1);
    client.socket.close();
    const headers = { authorization: `Bearer ${await token('metered')}` };
    await expect
      .poll(async () => (await fetch(`${gateway.url}/v1/usage`, { headers })).json())
      .toMatchObject({ sessions: 1, audio_seconds: expect.closeTo(oneTurn.seconds, 2) });
  });

  test('G4: a turn survives its engine', async ({ onTestFinished }) => {
    const engines = await Promise.all([startEngine(), startEngine()]);
    const own = await startGateway({ pools: { p: { backends: engines.map(({ url }) => url) } } });
    onTestFinished(async () => void (await Promise.all([own, ...engines].map((each) => each.kill()))));
    const audio = pcm(noPause.pcm);
    const client = (await Realtime.connect(own.url, await token())).update(MANUAL).append(audio.subarray(0, 192_000));
    await client.wait(DELTA);
    const headers = { authorization: `Bearer ${await token('acme', { scopes: ['stt:admin'] })}` };
    const status = await (await fetch(`${own.adminUrl}/admin/backends`, { headers })).json();
    const busy = status.backends.find(({ slots }: { slots: { used: number } }) => slots.used > 0);
    await engines.find(({ url }) => busy.backend.includes(new URL(url).host))?.kill();

    expect(await client.append(audio.subarray(192_000)).commit().transcripts(1)).toEqual([noPause.text]);
    expect(
      client
        .all(DELTA)
        .map(({ delta }) => delta)
        .join(''),
    ).toBe(noPause.text);
    expect(await own.metric('belay_failovers_total')).toBe(1);
  });

  test('a client that answers pings may be silent, and a drain delivers its open turn', async ({ onTestFinished }) => {
    const session = { idleTimeoutMs: 2000, drainTimeoutMs: 0 };
    const own = await startGateway({ pools: { p: { backends: [engine.url] } }, session });
    onTestFinished(() => own.kill());
    const client = (await Realtime.connect(own.url, await token())).update(MANUAL);
    expect(await (await own.connect()).closed).toMatchObject({ reason: expect.stringMatching(/^NET-0001/) });

    client.append(pcm(oneTurn.pcm), 1e6).update({});
    await client.wait('session.updated', 2);
    await own.drain();
    expect(await client.closed).toMatchObject({ code: 1012 });
    expect(await client.transcripts(1)).toEqual([oneTurn.text]);
  });

  describe('client secrets', () => {
    const mint = async (body: object, key?: string) =>
      fetch(`${gateway.url}/v1/realtime/client_secrets`, {
        method: 'POST',
        headers: { authorization: `Bearer ${key ?? (await token())}` },
        body: JSON.stringify(body),
      });
    const sessionWith = (input: object) => ({ session: { type: 'transcription', audio: { input } } });

    test('one carries its settings to any number of browser sockets, and can do nothing else', async () => {
      const input = { ...MANUAL, format: { type: 'audio/pcmu' }, transcription: { prompt: 'x'.repeat(5000) } };
      const secret = await (await mint({ expires_after: { seconds: 60 }, ...sessionWith(input) })).json();
      expect(secret).toMatchObject({ value: expect.stringMatching(/^ek_/), ...sessionWith(input) });
      expect(secret.expires_at - Date.now() / 1000).toSatisfy((seconds: number) => seconds > 30 && seconds <= 60);

      for (const browser of [true, false]) {
        const client = await Realtime.connect(gateway.url, secret.value, { browser });
        expect(client.socket.protocol).toBe(browser ? 'realtime' : '');
        expect(await client.append(encodeAs('audio/pcmu', oneTurn.pcm)).commit().transcripts(1)).toEqual([
          oneTurn.text,
        ]);
      }
      expect((await mint({}, secret.value)).status).toBe(403);
      await expect(Realtime.connect(gateway.url, secret.value.replace('.e', '.f'))).rejects.toThrow(/401/);
    });

    test('the largest that is given out fits in a handshake', async () => {
      const transcription = { keywords: Array.from({ length: 100 }, (_, index) => `a keyword ${100_000 + index}`) };
      const { value } = await (await mint(sessionWith({ transcription }))).json();
      const client = await Realtime.connect(gateway.url, value, { browser: true });
      expect(await client.wait('session.created')).toMatchObject([sessionWith({ transcription })]);
    });

    test.for([
      [{ expires_after: { seconds: 5 } }, /seconds/],
      [{ session: { type: 'realtime' } }, /only transcribes/],
      [sessionWith({ transcription: { language: 'de' } }), /language/],
      [sessionWith({ transcription: { keywords: Array(150).fill('a rather long keyword') } }), /2000 bytes/],
    ] as const)("a bad request gets a 400 in OpenAI's shape (%#)", async ([body, why]) => {
      const reply = await mint(body);
      expect([reply.status, (await reply.json()).error.message]).toEqual([400, expect.stringMatching(why)]);
    });
  });

  test('a socket that closes while it moves leaves nothing held', async () => {
    const client = await connect('', 'leaver');
    client
      .update({ transcription: { language: 'fr' } })
      .append(pcm(oneTurn.pcm))
      .socket.close();
    await once(client.socket, 'close');
    const headers = { authorization: `Bearer ${await token('leaver')}` };
    await until('its sessions to end', async () => {
      return (await (await fetch(`${gateway.url}/v1/sessions`, { headers })).json()).sessions.length === 0;
    });
    expect(gateway.logs.filter(({ level }) => level === 'error')).toEqual([]);
  });
});
