// `belay eval`. It reads every reference first, so that a bad one costs no audio. Then it sends the recordings as files
// (`upload.ts`) or plays them as calls (`callers.ts`), scores each transcript (`score.ts`), and reports (`report.ts`).
import { existsSync, mkdtempSync, realpathSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { transcriptOf } from '../../protocol/common.js';
import { isMulti, localeOf } from '../../protocol/languages.js';
import { languageOfText } from '../../text/language.js';
import { formatterFor, type Transcript } from '../transcribe/formats.js';
import { type GatewayAccess, gatewayFor, queryOf, throwIfFatal } from '../transcribe/gateway.js';
import { type InputFile, planInputs } from '../transcribe/inputs.js';
import { Output, OutputFile } from '../transcribe/output.js';
import type { TranscribeFlags } from '../transcribe/run.js';
import { type Side, sidesOf } from './call.js';
import { playCalls } from './callers.js';
import { readReference, referencePath } from './references.js';
import { type Measured, reportOf, textOf } from './report.js';
import { errorRate, score } from './score.js';
import { upload } from './upload.js';

interface EvalFlags extends TranscribeFlags {
  readonly live?: boolean;
  readonly calls?: number;
  readonly json?: boolean;
}

interface Labelled extends InputFile {
  readonly reference: string;
  /** A text for each channel. */
  readonly said: readonly string[];
}

export async function evaluate(paths: readonly string[], flags: EvalFlags): Promise<void> {
  if (!flags.out && (flags.format === 'srt' || flags.format === 'vtt')) throw new Error('subtitles need --out DIR');
  for (const path of paths) {
    if (!statSync(path, { throwIfNoEntry: false })) throw new Error(`${path}: there is no such file or folder`);
  }
  const evaluation = new Evaluation(flags);
  const recordings = evaluation.label(planInputs(paths, flags.format, flags.out));
  const gateway = { ...gatewayFor(flags), query: queryOf(flags) };
  await (flags.live ? evaluation.play(recordings, gateway) : evaluation.upload(recordings, gateway));

  const report = reportOf(evaluation.measured);
  // A word error of zero must never stand for a run that heard nothing.
  if (report.files === 0) throw new Error('no recording could be scored');
  const json = flags.json || (!flags.out && flags.format === 'json');
  await evaluation.screen.end(json ? `${JSON.stringify(report)}\n` : textOf(report));
  if (report.failed.length > 0) {
    throw new Error(`${report.failed.length} of ${recordings.length} recordings failed, and are not in the figures`);
  }
}

class Evaluation {
  readonly measured: Measured = { results: [], failed: [], skipped: [] };
  readonly screen = new Output('');
  readonly #flags: EvalFlags;
  readonly #multichannel: boolean;
  readonly #warned = new Set<string>();

  constructor(flags: EvalFlags) {
    this.#flags = flags;
    this.#multichannel = flags.multichannel ?? false;
  }

  label(inputs: readonly InputFile[]): Labelled[] {
    const { skipped } = this.measured;
    const wanted = this.#multichannel ? 'a .json of its phrases' : 'its words in a .txt';
    const recordings = inputs.flatMap((input) => {
      const reference = referencePath(input.path, this.#multichannel);
      if (!reference) skipped.push(input.path);
      return reference ? [{ ...input, reference, said: readReference(reference) }] : [];
    });
    if (recordings.length === 0) throw new Error(`no recording has ${wanted} beside it, under the same name`);
    for (const path of skipped) this.#warn(`${path} is left out: it needs ${wanted} beside it`);
    const folders = new Set(recordings.map(({ path }) => realpathSync(dirname(path))));
    for (const { target, reference, said } of recordings) {
      if (said.join('').trim() === '') this.#warn(`${reference} is empty, so any word that is heard is an error`);
      if (target && existsSync(dirname(target)) && folders.has(realpathSync(dirname(target)))) {
        throw new Error(`--out would put transcripts among the references in ${dirname(target)}: name another folder`);
      }
    }
    return recordings;
  }

  async upload(recordings: readonly Labelled[], gateway: GatewayAccess): Promise<void> {
    for (const [index, recording] of recordings.entries()) {
      this.screen.progress(`${index} of ${recordings.length} recordings`);
      try {
        const { channels, warnings, elapsedSeconds } = await upload(recording.path, gateway, this.#multichannel);
        warnings.forEach(this.#warn);
        await this.#score(recording, channels);
        this.measured.elapsedSeconds = (this.measured.elapsedSeconds ?? 0) + elapsedSeconds;
      } catch (error) {
        throwIfFatal(error);
        this.#fail(recording, error);
      }
    }
  }

  async play(recordings: readonly Labelled[], gateway: GatewayAccess): Promise<void> {
    const scratch = mkdtempSync(join(tmpdir(), 'belay-eval-'));
    process.once('exit', () => rmSync(scratch, { recursive: true }));
    for (const [signal, code] of Object.entries({ SIGINT: 130, SIGTERM: 143 })) {
      process.once(signal, () => process.exit(code));
    }

    const decoded = new Map<Labelled, Side[]>();
    for (const [index, recording] of recordings.entries()) {
      this.screen.progress(`reading ${index + 1} of ${recordings.length} recordings`);
      try {
        const sides = await sidesOf(recording.path, this.#multichannel, join(scratch, `${index}`), this.#warn);
        checkChannels(recording, sides.length);
        decoded.set(recording, sides);
      } catch (error) {
        this.#fail(recording, error);
      }
    }
    const sides = [...decoded.values()].flat();
    if (sides.length === 0) return;

    const outcomes = new Map<Side, Transcript | Error>();
    const progress = (): void => this.screen.progress(`${outcomes.size} of ${sides.length} calls played`);
    const played = (side: Side, outcome: Transcript | Error): void => {
      outcomes.set(side, outcome);
      progress();
    };
    progress();
    const load = await playCalls(sides, this.#flags.calls ?? 1, gateway, { played, warn: this.#warn });
    this.measured.load = load;
    [...load.refusals, ...load.faults].forEach(this.#warn);

    // Scoring waits until now, since a long text would hold up the calls' timers.
    for (const [recording, own] of decoded) {
      const channels = own.map((side) => outcomes.get(side));
      const failure = channels.find((outcome) => outcome instanceof Error);
      if (failure) this.#fail(recording, failure);
      else await this.#score(recording, channels as Transcript[]);
    }
  }

  async #score(recording: Labelled, channels: readonly Transcript[]): Promise<void> {
    checkChannels(recording, channels.length);
    const { path: file, said, target } = recording;
    for (const [index, { words, end }] of channels.entries()) {
      const text = transcriptOf(words);
      const scored = score(said[index] ?? '', text, languageOf(said.join(' '), this.#flags.language));
      const channel = this.#multichannel ? index : undefined;
      this.measured.results.push({ file, channel, audio_seconds: end, wer: errorRate(scored), ...scored, text });
    }
    if (!target) return;
    const layout = { channels: this.#multichannel ? channels.length : undefined, file: undefined };
    const formatter = formatterFor(this.#flags.format, layout);
    const complete = channels.every(({ gaps }) => gaps.length === 0);
    const text = channels.map((transcript, index) => formatter.add(transcript, index)).join('');
    await new OutputFile(target, '').end(text + formatter.end(complete), complete);
  }

  #fail({ path }: Labelled, error: unknown): void {
    const message = (error as Error).message.replace(`${path}: `, '');
    this.measured.failed.push({ file: path, error: message });
    this.screen.note(`${path}: ${message}`);
  }

  readonly #warn = (message: string): void => {
    if (!this.#warned.has(message)) this.screen.note(`warning: ${message}`);
    this.#warned.add(message);
  };
}

/** The language whose rules a reference is scored by. */
function languageOf(said: string, asked: string | undefined): string {
  return (asked && !isMulti(asked) && localeOf(asked)?.baseName) || languageOfText(said) || 'en';
}

function checkChannels({ reference, said }: Labelled, channels: number): void {
  if (said.length > channels) {
    throw new Error(`${reference} has phrases on channel ${said.length - 1}, which the audio lacks: the first is 0`);
  }
  if (channels > 1 && !/\.json$/i.test(reference)) {
    throw new Error(`it has ${channels} channels, so --multichannel needs a .json of its phrases beside it`);
  }
}
