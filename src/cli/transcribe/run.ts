// `belay transcribe`. Each recording is decoded here, streamed through a gateway by the resuming client, and written
// as its finals come, so a file of any length needs little memory and survives the loss of a gateway.
import { type Format, formatterFor } from './formats.js';
import { type GatewayFlags, gatewayFor, type QueryFlags, queryOf, throwIfFatal } from './gateway.js';
import { isFolder, planInputs } from './inputs.js';
import { Output, OutputFile } from './output.js';
import { Recording } from './recording.js';
import { streamRecording } from './stream-recording.js';

const INTERRUPTED_EXIT_CODE = 130;

export interface TranscribeFlags extends QueryFlags, GatewayFlags {
  readonly multichannel?: boolean;
  readonly diarize?: boolean;
  readonly realtime?: boolean;
  readonly out?: string;
  readonly format: Format;
}

/** Transcribes recordings one after another. One that fails does not stop the rest. */
export async function transcribe(paths: readonly string[], flags: TranscribeFlags): Promise<void> {
  const { format, multichannel = false, realtime = false } = flags;
  const inputs = planInputs(paths, format, flags.out);
  const several = paths.length > 1 || paths.some(isFolder);
  // A recording goes in bursts, and the waits between them must not pass for the speaker's pauses.
  const query = { ...(!realtime && { endpointing: 'false', interim_results: 'false' }), ...queryOf(flags) };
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

  for (const [index, { path, target }] of inputs.entries()) {
    if (process.exitCode === INTERRUPTED_EXIT_CODE) process.exit();
    try {
      recording = new Recording(path, multichannel);
      await recording.open();
      const byVoice = flags.diarize && recording.channels === 1;
      const gateway = { ...gatewayFor(flags), query: { ...query, ...(byVoice && { diarize: 'true' }) } };
      const label = several ? `${index + 1}/${inputs.length} ` : '';
      const output = target ? new OutputFile(target, label) : new Output(label);
      const file = several && !target ? path : undefined;
      const formatter = formatterFor(format, { channels: multichannel ? recording.channels : undefined, file });
      await streamRecording(recording, gateway, { output, formatter, realtime, warn });
    } catch (error) {
      throwIfFatal(error);
      if (!several) throw error;
      const { message } = error as Error;
      console.error(`belay: ${message.startsWith(path) ? '' : `${path}: `}${message}`);
      failures++;
    } finally {
      recording?.stop();
    }
  }
  if (failures > 0) throw new Error(`${failures} of ${inputs.length} recordings failed`);
  // Standard input may still be open.
  process.exit();
}

const warned = new Set<string>();

/** An ignored option is ignored for every recording, so its warning is printed once. */
function warn(message: string): void {
  if (!warned.has(message)) console.error(`belay: warning: ${message}`);
  warned.add(message);
}
