// @ts-check
// Deepgram's JavaScript SDK on Flux: Configure with the key term "Good-Bye", audio, ForceEndTurn and CloseStream, then
// read until the server closes. Adds "triggers" to the report: what ended each turn.
import { DeepgramClient } from '@deepgram/sdk';
import { microphone, parseJob, Report, run, SAMPLE_RATE } from './common.mjs';

/** @type {(job: import('./common.mjs').Job, report: Report) => Promise<void>} */
async function drive(job, report) {
  /** @type {unknown[]} */
  const triggers = [];
  report.extra.triggers = triggers;
  const client = new DeepgramClient({ apiKey: job.token, baseUrl: job.baseUrl });
  const socket = await client.listen.v2.connect({
    model: 'flux-general-en',
    encoding: 'linear16',
    sample_rate: SAMPLE_RATE,
  });
  socket.on('error', (error) => report.error(error));
  socket.on('message', (message) => {
    if (message.type === 'Error' || message.type === 'ConfigureFailure') report.error(JSON.stringify(message));
    if (message.type !== 'TurnInfo') return;
    report.transcript(message.transcript, message.event === 'EndOfTurn');
    if (message.event === 'EndOfTurn') triggers.push(message.trigger);
  });
  const closed = new Promise((resolve) => socket.on('close', resolve));

  socket.connect();
  await socket.waitForOpen();
  socket.sendConfigure({ type: 'Configure', keyterms: ['Good-Bye'] });
  for await (const chunk of microphone(job.pcm, report)) socket.sendMedia(chunk);
  socket.sendForceEndTurn({ type: 'ForceEndTurn' });
  socket.sendCloseStream({ type: 'CloseStream' });
  const { code, reason } = await closed;
  if (code !== 1000) report.error(`closed with ${code} ${reason}`);
}

await run(drive, parseJob(), new Report('deepgram-js-flux', '@deepgram/sdk'));
