import { expect, onTestFinished, test } from 'vitest';
import { folderOf, lateQuestions } from '../engine/stand-ins.js';
import { startEngine } from '../support/engine.js';
import { DOORS, repeatedWav } from '../support/files.js';
import { startGateway } from '../support/gateway.js';
import { clip, silence } from '../support/speech.js';

test('a "?" that comes only with the next sound reaches each word that is still unsent', async () => {
  const engine = await startEngine({ model: folderOf(lateQuestions()), args: ['--tail-ms=1200'] });
  const gateway = await startGateway({ pools: { p: { backends: [engine.url] } } });
  onTestFinished(async () => void (await Promise.all([gateway.kill(), engine.kill()])));
  // The second pause is long enough to bring finals of its own.
  const { pcm } = clip('one-word');
  const audio = Buffer.concat([pcm, silence(3), pcm, silence(25), pcm]);

  for (const door of DOORS) {
    const reply = await door.post(gateway, repeatedWav(audio, 1));
    expect(door.textOf(await reply.json())).toBe('Hello? Hello? Hello');
  }
  const [oneTurn, threeTurns] = await Promise.all([false, 300].map((endpointing) => gateway.connect({ endpointing })));
  const twice = Buffer.concat([pcm, silence(1.5), pcm]);
  expect(await oneTurn.send(twice).finish()).toBe('Hello? Hello');
  expect(await threeTurns.send(audio).finish()).toBe('Hello Hello Hello');
});
