import { type Format, formatterFor } from './formats.js';
import {
  type GatewayAccess,
  type GatewayFlags,
  gatewayFor,
  type QueryFlags,
  queryOf,
  throwIfFatal,
} from './gateway.js';
import { type InputFile, isFolder, planInputs } from './inputs.js';
import { type Output, OutputFile, ScreenOutput } from './output.js';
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

export async function transcribe(paths: readonly string[], flags: TranscribeFlags): Promise<void> {
  const inputs = planInputs(paths, flags.format, flags.out);
  const batch = new Batch(flags, paths.length > 1 || paths.some(isFolder));

  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // The reader has seen enough, as `head` does.
    if (error.code === 'EPIPE') process.exit(0);
    console.error(`belay: cannot write the transcript: ${error.message}`);
    process.exit(1);
  });
  // The first Ctrl-C ends the audio, and the words so far are still printed. A second one ends the process.
  process.once('SIGINT', () => {
    process.exitCode = INTERRUPTED_EXIT_CODE;
    batch.stop();
  });
  process.once('exit', () => batch.stop());

  await batch.run(inputs);
  // Standard input may still be open.
  process.exit();
}

/** Transcribes recordings one after another. One that fails does not stop the rest. */
class Batch {
  readonly #flags: TranscribeFlags;
  readonly #query: GatewayAccess['query'];
  readonly #several: boolean;
  readonly #warned = new Set<string>();
  #recording: Recording | undefined;
  #stopped = false;

  constructor(flags: TranscribeFlags, several: boolean) {
    this.#flags = flags;
    // A recording goes in bursts, and the waits between them must not pass for the speaker's pauses.
    const pacing = flags.realtime ? undefined : { endpointing: 'false', interim_results: 'false' };
    this.#query = { ...pacing, ...queryOf(flags) };
    this.#several = several;
  }

  async run(inputs: readonly InputFile[]): Promise<void> {
    let failures = 0;
    for (const [index, input] of inputs.entries()) {
      if (this.#stopped) return;
      try {
        await this.#transcribe(input, index, inputs.length);
      } catch (error) {
        throwIfFatal(error);
        if (!this.#several) throw error;
        const { message } = error as Error;
        console.error(`belay: ${message.startsWith(input.path) ? '' : `${input.path}: `}${message}`);
        failures++;
      }
    }
    if (failures > 0) throw new Error(`${failures} of ${inputs.length} recordings failed`);
  }

  stop(): void {
    this.#stopped = true;
    this.#recording?.stop();
  }

  async #transcribe({ path, target }: InputFile, index: number, count: number): Promise<void> {
    const { format, multichannel = false, realtime = false } = this.#flags;
    const recording = new Recording(path, multichannel);
    this.#recording = recording;
    try {
      await recording.open();
      const byVoice = this.#flags.diarize && recording.channels === 1;
      const gateway = { ...gatewayFor(this.#flags), query: { ...this.#query, ...(byVoice && { diarize: 'true' }) } };
      const label = this.#several ? `${index + 1}/${count} ` : '';
      const output: Output = target ? new OutputFile(target, label) : new ScreenOutput(label);
      const file = this.#several && !target ? path : undefined;
      const formatter = formatterFor(format, { channels: multichannel ? recording.channels : undefined, file });
      await streamRecording(recording, gateway, { output, formatter, realtime, warn: (text) => this.#warn(text) });
    } finally {
      recording.stop();
    }
  }

  /** An option that is not applied is so for every recording, and is told once. */
  #warn(message: string): void {
    if (!this.#warned.has(message)) console.error(`belay: warning: ${message}`);
    this.#warned.add(message);
  }
}
