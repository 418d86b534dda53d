// @ts-check
// Deepgram's JavaScript SDK: audio, Finalize, CloseStream, then read until the server closes.
// --prerecorded posts the file instead; --grant first swaps TOKEN for a short-lived one.
// With --prerecorded, AUDIO_URL is sent in the file's place, and CALLBACK_URL gets the text.
// Adds "metadata" to the report, "close_codes" when live, and "request_id" with a callback.
import { readFileSync } from 'node:fs';
import { DeepgramClient } from '@deepgram/sdk';
import { microphone, parseJob, Report, run, SAMPLE_RATE } from './common.mjs';

/** @typedef {import('./common.mjs').Job} Job */

const MODEL = 'nova-3';

/** @type {(client: DeepgramClient, job: Job, report: Report) => Promise<void>} */
async function prerecorded(client, job, report) {
  report.startClock();
  const { AUDIO_URL: url, CALLBACK_URL: callback } = process.env;
  const { media } = client.listen.v1;
  const reply = await (url
    ? media.transcribeUrl({ url, model: MODEL, callback })
    : media.transcribeFile(readFileSync(job.path), { model: MODEL, callback }));
  if (!('results' in reply)) {
    if (!callback) throw new Error('the reply has no results');
    report.extra.request_id = reply.request_id;
    return;
  }
  report.transcript(reply.results.channels[0].alternatives?.[0].transcript, true);
  report.extra.metadata = reply.metadata;
}

/** @type {(client: DeepgramClient, job: Job, report: Report) => Promise<void>} */
async function live(client, job, report) {
  /** @type {number[]} */
  const closeCodes = [];
  report.extra.close_codes = closeCodes;
  const socket = await client.listen.v1.connect({
    model: MODEL,
    encoding: 'linear16',
    sample_rate: SAMPLE_RATE,
    interim_results: 'true',
  });
  socket.on('error', (error) => report.error(error));
  socket.on('message', (message) => {
    if (message.type === 'Results') {
      report.transcript(message.channel.alternatives[0].transcript, Boolean(message.is_final));
    } else if (message.type === 'Metadata') {
      report.extra.metadata = message;
    } else if (String(message.type) === 'Error') {
      report.error(`Error message: ${JSON.stringify(message)}`);
    }
  });
  const closed = new Promise((resolve) => {
    socket.on('close', ({ code, reason }) => {
      closeCodes.push(code);
      if (code !== 1000) report.error(`closed with ${code} ${reason}`.trim());
      resolve(code);
    });
  });

  socket.connect();
  try {
    await socket.waitForOpen();
    for await (const chunk of microphone(job.pcm, report)) socket.sendMedia(chunk);
    socket.sendFinalize({ type: 'Finalize' });
    socket.sendCloseStream({ type: 'CloseStream' });
  } catch (error) {
    // A refused upgrade rejects with an event that the error handler has already seen.
    if (error instanceof Error || !report.errors.length) report.error(error);
  }
  await closed;
}

/** @type {(job: Job, report: Report) => Promise<void>} */
async function drive(job, report) {
  report.extra.metadata = null;
  const { baseUrl } = job;
  let client = new DeepgramClient({ apiKey: job.token, baseUrl });
  if (job.flags.has('grant')) {
    const { access_token: accessToken } = await client.auth.v1.tokens.grant();
    if (!accessToken) throw new Error('the grant reply has no access_token');
    client = new DeepgramClient({ accessToken, baseUrl });
  }
  await (job.flags.has('prerecorded') ? prerecorded : live)(client, job, report);
}

await run(drive, parseJob('prerecorded', 'grant'), new Report('deepgram-js', '@deepgram/sdk'));
