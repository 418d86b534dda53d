// `belay transcribe`. Each recording is decoded here, streamed through a gateway by the resuming client, and written
// as its finals come, so a file of any length needs little memory and survives the loss of a gateway.
import { ListenError, type ListenStream, listen, type Span } from '../../client/node.js';
import { describeMissing, formatterFor, missingIn } from './formats.js';
import { type GatewayAccess, gatewayFor, queryOf, type RequestFlags, throwIfFatal } from './gateway.js';
import { type InputFile, isFolder, planInputs } from './inputs.js';
import { note, outputFile, progress, stdout, warn } from './output.js';
import { RECORDING_RATE, Recording } from './recording.js';

const INTERRUPTED_EXIT_CODE = 130;

interface TranscribeFlags extends RequestFlags {
  readonly diarize?: boolean;
  readonly realtime?: boolean;
}

/** Transcribes recordings one after another. One that fails does not stop the rest. */
export async function transcribe(paths: readonly string[], flags: TranscribeFlags): Promise<void> {
  const inputs = planInputs(paths, flags.format, flags.out);
  const several = paths.length > 1 || paths.some(isFolder);
  // A recording goes in bursts, and the waits between them must not pass for the speaker's pauses.
  const query = { ...(!flags.realtime && { endpointing: 'false', interim_results: 'false' }), ...queryOf(flags) };
  let recording: Recording | undefined;
  let failures = 0;

  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // The reader has seen enough, as `head` does.
    if (error.code === 'EPIPE') process.exit(0);
    console.error(`belay: cannot write the transcript: ${error.message}`);
    process.exit(1);
  });
  // The first Ctrl-C ends the audio, and the words so far are still printed. A second one ends the process.
  process.once('SIGINT', () => {
    process.exitCode = INTERRUPTED_EXIT_CODE;
    recording?.stop();
  });
  process.once('exit', () => recording?.stop());

  for (const [index, input] of inputs.entries()) {
    if (process.exitCode === INTERRUPTED_EXIT_CODE) process.exit();
    try {
      recording = new Recording(input.path, flags.multichannel ?? false);
      await recording.open();
      const byVoice = flags.diarize && recording.channels === 1;
      const gateway = { ...gatewayFor(flags), query: { ...query, ...(byVoice && { diarize: 'true' }) } };
      await streamRecording(recording, input, gateway, flags, several ? `${index + 1}/${inputs.length} ` : '');
    } catch (error) {
      throwIfFatal(error);
      if (!several) throw error;
      const { message } = error as Error;
      note(message.startsWith(input.path) ? message : `${input.path}: ${message}`);
      failures++;
    } finally {
      recording?.stop();
    }
  }
  if (failures > 0) throw new Error(`${failures} of ${inputs.length} recordings failed`);
  // Standard input may still be open.
  process.exit();
}

/**
 * Sends each channel on a stream of its own, writes all the text that comes, and then throws if that is not all there
 * was. One of several recordings has a `label`, such as "2/5 ".
 */
async function streamRecording(
  recording: Recording,
  { path, target }: InputFile,
  gateway: GatewayAccess,
  { format, multichannel, realtime }: TranscribeFlags,
  label: string,
): Promise<void> {
  const output = target ? outputFile(target) : stdout;
  const file = label && !target ? path : undefined;
  const formatter = formatterFor(format, multichannel ? recording.channels : undefined, file);
  const headings = file && format === 'text' ? [`==> ${file} <==\n`] : [];
  const write = (text: string): void => output.write((headings.pop() ?? '') + text);
  const streams = Array.from({ length: recording.channels }, () => listen({ ...gateway, sampleRate: RECORDING_RATE }));
  const doneSeconds = streams.map(() => 0);
  const missing: Span[] = [];
  let failure: Error | undefined;

  const read = async (stream: ListenStream, channel: number): Promise<void> => {
    for await (const event of stream) {
      if (event.type === 'warning') recording.warnings.push(event.message);
      if (event.type === 'final') {
        missing.push(...missingIn(event));
        doneSeconds[channel] = event.end;
        write(formatter.add(event, channel));
      }
      const state = label + describeProgress(Math.min(...doneSeconds), recording.seconds);
      if (event.type === 'reconnecting') progress(`${state}, trying again: ${event.reason}`);
      else progress(state, event.type === 'interim' ? event.text : '');
    }
  };
  const fail = (error: unknown): void => {
    if (!(error instanceof ListenError)) throw error;
    failure ??= error;
    recording.stop();
  };

  progress(`${label}connecting`);
  void send(realtime ? recording.paced() : recording.blocks(), streams);
  await Promise.all(streams.map((stream, channel) => read(stream, channel).catch(fail)));
  failure ??= recording.failure ?? (missing.length > 0 ? new Error(describeMissing(missing)) : undefined);
  const complete = !failure && !recording.stopped;
  // A run that never began leaves no empty transcript behind.
  if (!failure || Math.max(...doneSeconds) > 0) write(formatter.end(complete));
  await output.end(complete);
  recording.warnings.forEach(warn);
  if (failure) throw failure;
}

/** The channels go in step, so that the recording is read once and none is held in memory. */
async function send(audio: AsyncIterable<Int16Array[]>, streams: readonly ListenStream[]): Promise<void> {
  for await (const blocks of audio) {
    await Promise.all(streams.map((stream, channel) => stream.sendFrom(blocks.slice(channel, channel + 1))));
  }
  for (const stream of streams) stream.close();
}

function describeProgress(done: number, whole: number | undefined): string {
  const time = `${Math.floor(done / 60)}:${String(Math.floor(done % 60)).padStart(2, '0')}`;
  return `${time} transcribed${whole ? ` (${Math.round((100 * done) / whole)}%)` : ''}`;
}
