// @ts-check
// OpenAI's JavaScript SDK: a transcription session with server VAD. It always dials wss, so BASE_URL must be https.
import OpenAI from 'openai';
import { OpenAIRealtimeWS } from 'openai/realtime/ws';
import { microphone, parseJob, Report, run } from './common.mjs';

const TAIL_SECONDS = 2; // a caller's line stays open after the last word

/**
 * From 16 to 24 kHz, by straight lines between the samples.
 * @param {Uint8Array} frame
 */
function upsample(frame) {
  const input = new Int16Array(frame.buffer);
  const output = Int16Array.from({ length: input.length * 1.5 }, (_, index) => {
    const at = index / 1.5;
    const [before, after = before] = input.subarray(Math.floor(at));
    return before + (after - before) * (at % 1);
  });
  return Buffer.from(output.buffer);
}

/** @type {(job: import('./common.mjs').Job, report: Report) => Promise<void>} */
async function drive(job, report) {
  const client = new OpenAI({ apiKey: job.token, baseURL: `${job.baseUrl}/v1` });
  const realtime = new OpenAIRealtimeWS({ model: 'gpt-4o-transcribe' }, client);
  realtime.on('error', (error) => report.error(error));
  realtime.on('conversation.item.input_audio_transcription.delta', ({ delta }) => report.transcript(delta, false));
  realtime.on('conversation.item.input_audio_transcription.completed', (event) =>
    report.transcript(event.transcript, true),
  );
  await realtime.emitted('session.created');

  const input = { turn_detection: { type: /** @type {const} */ ('server_vad') } };
  realtime.send({ type: 'session.update', session: { type: 'transcription', audio: { input } } });
  for await (const frame of microphone(job.pcm, report, TAIL_SECONDS)) {
    realtime.send({ type: 'input_audio_buffer.append', audio: upsample(frame).toString('base64') });
  }
  // Its answer follows every turn, and so marks the end.
  realtime.send({ type: 'input_audio_buffer.clear' });
  await realtime.emitted('input_audio_buffer.cleared');
  realtime.close();
}

await run(drive, parseJob(), new Report('openai-realtime-js', 'openai'));
