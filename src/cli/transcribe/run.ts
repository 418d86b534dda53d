import { ListenError } from '../../client/node.js';
import { findDev } from '../dev-state.js';
import { type Format, formatterFor } from './formats.js';
import { type InputFile, isFolder, planInputs } from './inputs.js';
import { type Output, OutputFile, ScreenOutput } from './output.js';
import { type QueryFlags, queryOf } from './query.js';
import { Recording } from './recording.js';
import { type GatewayAccess, streamRecording } from './stream-recording.js';

const INTERRUPTED_EXIT_CODE = 130;

export interface TranscribeFlags extends QueryFlags {
  readonly url?: string;
  readonly token?: string;
  readonly multichannel?: boolean;
  readonly out?: string;
  readonly format: Format;
}

const MAKE_TOKEN = '"belay token --tenant ID" makes one';
const FIXES: Record<string, string> = {
  UNREACHABLE: 'check --url, or start a gateway with "belay dev"',
  INVALID_AUTH: MAKE_TOKEN,
  NO_TOKEN: MAKE_TOKEN,
};
/** The gateway's errors that are about one recording. Any other would meet the next as well. */
const ONE_RECORDING = new Set(['SESSION_TOO_LONG', 'BACKLOG_TOO_LONG', 'INTERNAL']);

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
    this.#query = queryOf(flags);
    this.#several = several;
  }

  async run(inputs: readonly InputFile[]): Promise<void> {
    let failures = 0;
    for (const [index, input] of inputs.entries()) {
      if (this.#stopped) return;
      try {
        await this.#transcribe(input, index, inputs.length);
      } catch (error) {
        const { message } = error as Error;
        const fatal = error instanceof ListenError && !ONE_RECORDING.has(error.code);
        if (fatal) throw new Error([message, FIXES[error.code]].filter(Boolean).join('; '));
        if (!this.#several || error instanceof NoGatewayError) throw error;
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
      const gateway = { ...gatewayFor(this.#flags), query: this.#query };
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

class NoGatewayError extends Error {}

function gatewayFor({ url, token }: TranscribeFlags): { url: string; token: string } {
  if (url && token) return { url, token };
  const dev = findDev(url);
  if (dev) return { url: url ?? dev.url, token: token || dev.token };
  if (url) throw new NoGatewayError(`no token for that gateway: give --token or set BELAY_TOKEN; ${MAKE_TOKEN}`);
  throw new NoGatewayError('no gateway: start one with "belay dev", or give --url and --token');
}
