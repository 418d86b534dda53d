// @ts-check
// LiveKit Agents for Node: the Deepgram plugin's stream, fed as an agent feeds it, with no flush
// per turn. Adds "end_of_speech" to the report. With --flux it uses STTv2.
import { initializeLogger, stt } from '@livekit/agents';
import { STT, STTv2 } from '@livekit/agents-plugin-deepgram';
import { AudioFrame } from '@livekit/rtc-node';
import { microphone, parseJob, Report, run, SAMPLE_RATE } from './common.mjs';

const TAIL_SECONDS = 2; // a caller's line stays open after the last word
const ERROR_LEVEL = 50;

/**
 * The plugin only logs a lost socket or a message that it cannot parse, and it logs to stdout.
 * This moves the log to stderr and counts logged errors.
 * @param {Report} report
 */
function watchLog(report) {
  process.stdout.write = (line) => {
    const entry = String(line).startsWith('{') ? JSON.parse(String(line)) : {};
    if (entry.level >= ERROR_LEVEL) {
      report.error([entry.msg, entry.code, entry.error?.message].filter(Boolean).join(': '));
    }
    return process.stderr.write(line);
  };
  initializeLogger({ pretty: false, level: 'warn' });
}

/** @type {(job: import('./common.mjs').Job, report: Report) => Promise<void>} */
async function drive(job, report) {
  /** @type {number[]} */
  const endOfSpeech = [];
  report.extra.end_of_speech = endOfSpeech;
  watchLog(report);
  const baseUrl = job.baseUrl.replace(/^http/, 'ws');
  const recognizer = job.flags.has('flux')
    ? new STTv2({ apiKey: job.token, endpointUrl: `${baseUrl}/v2/listen` })
    : new STT({ apiKey: job.token, baseUrl });
  recognizer.on('error', (event) => report.error(event.error));
  const stream = recognizer.stream();

  async function speak() {
    for await (const chunk of microphone(job.pcm, report, TAIL_SECONDS)) {
      const samples = new Int16Array(chunk.buffer);
      stream.pushFrame(new AudioFrame(samples, SAMPLE_RATE, 1, samples.length));
    }
    stream.endInput();
  }

  async function listen() {
    for await (const { type, alternatives } of stream) {
      if (type === stt.SpeechEventType.FINAL_TRANSCRIPT) report.transcript(alternatives?.[0].text, true);
      if (type === stt.SpeechEventType.INTERIM_TRANSCRIPT) report.transcript(alternatives?.[0].text, false);
      if (type === stt.SpeechEventType.END_OF_SPEECH) endOfSpeech.push(report.now());
    }
  }

  await Promise.all([speak(), listen()]);
}

await run(drive, parseJob('flux'), new Report('livekit-js', '@livekit/agents-plugin-deepgram'));
