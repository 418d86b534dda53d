// `belay eval`. It reads every reference first, so that a bad one costs no audio. Then it sends the recordings as files
// (`upload.ts`) or plays them as calls (`callers.ts`), scores each transcript (`score.ts`), and reports (`report.ts`).
import { existsSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { transcriptOf } from '../../protocol/common.js';
import { isMulti, localeOf } from '../../protocol/languages.js';
import { languageOfText } from '../../text/language.js';
import { formatterFor, type Transcript } from '../transcribe/formats.js';
import { type GatewayAccess, gatewayFor, queryOf, type RequestFlags, throwIfFatal } from '../transcribe/gateway.js';
import { type InputFile, planInputs } from '../transcribe/inputs.js';
import { note, outputFile, progress, stdout, warn } from '../transcribe/output.js';
import { type Side, sidesOf } from './call.js';
import { playCalls } from './callers.js';
import { readReference, referencePath } from './references.js';
import { type Measured, reportOf, textOf } from './report.js';
import { errorRate, score } from './score.js';
import { upload } from './upload.js';

interface EvalFlags extends RequestFlags {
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
  const missing = paths.find((path) => !existsSync(path));
  if (missing !== undefined) throw new Error(`${missing}: there is no such file or folder`);
  const measured: Measured = { results: [], failed: [], skipped: [] };
  const inputs = planInputs(paths, flags.format, flags.out);
  const recordings = labelled(inputs, flags.multichannel ?? false, measured.skipped);
  const gateway = { ...gatewayFor(flags), query: queryOf(flags) };
  await (flags.live ? playAll : uploadEach)(recordings, gateway, flags, measured);

  const report = reportOf(measured);
  // A word error of zero must never stand for a run that heard nothing.
  if (report.files === 0) throw new Error('no recording could be scored');
  const json = flags.json || (!flags.out && flags.format === 'json');
  stdout.write(json ? `${JSON.stringify(report)}\n` : textOf(report));
  await stdout.end(true);
  if (report.failed.length > 0) {
    throw new Error(`${report.failed.length} of ${recordings.length} recordings failed, and are not in the figures`);
  }
}

/** The recordings that have a reference. The others go to `skipped`. */
function labelled(inputs: readonly InputFile[], multichannel: boolean, skipped: string[]): Labelled[] {
  const wanted = multichannel ? 'a .json of its phrases' : 'its words in a .txt';
  const recordings = inputs.flatMap((input) => {
    const reference = referencePath(input.path, multichannel);
    if (!reference) skipped.push(input.path);
    return reference ? [{ ...input, reference, said: readReference(reference) }] : [];
  });
  if (recordings.length === 0) throw new Error(`no recording has ${wanted} beside it, under the same name`);
  for (const path of skipped) warn(`${path} is left out: it needs ${wanted} beside it`);
  const folders = new Set(recordings.map(({ path }) => realpathSync(dirname(path))));
  for (const { target, reference, said } of recordings) {
    if (said.join('').trim() === '') warn(`${reference} is empty, so any word that is heard is an error`);
    if (target && existsSync(dirname(target)) && folders.has(realpathSync(dirname(target)))) {
      throw new Error(`--out would put transcripts among the references in ${dirname(target)}: name another folder`);
    }
  }
  return recordings;
}

/** A way to have the recordings heard. It adds what it finds to `measured`. */
type Mode = (all: readonly Labelled[], gateway: GatewayAccess, flags: EvalFlags, measured: Measured) => Promise<void>;

const uploadEach: Mode = async (recordings, gateway, flags, measured) => {
  for (const [index, recording] of recordings.entries()) {
    progress(`${index} of ${recordings.length} recordings`);
    try {
      const { channels, elapsedSeconds } = await upload(recording.path, gateway, flags.multichannel ?? false);
      await addScores(measured, recording, channels, flags);
      measured.elapsed_seconds = (measured.elapsed_seconds ?? 0) + elapsedSeconds;
    } catch (error) {
      throwIfFatal(error);
      addFailure(measured, recording, error);
    }
  }
};

const playAll: Mode = async (recordings, gateway, flags, measured) => {
  const scratch = mkdtempSync(join(tmpdir(), 'belay-eval-'));
  process.once('exit', () => rmSync(scratch, { recursive: true }));
  process.once('SIGINT', () => process.exit(130)).once('SIGTERM', () => process.exit(143));

  const decoded = new Map<Labelled, Side[]>();
  for (const [index, recording] of recordings.entries()) {
    progress(`reading ${index + 1} of ${recordings.length} recordings`);
    try {
      const sides = await sidesOf(recording.path, flags.multichannel ?? false, join(scratch, `${index}`), warn);
      checkChannels(recording, sides.length);
      decoded.set(recording, sides);
    } catch (error) {
      addFailure(measured, recording, error);
    }
  }
  if (decoded.size === 0) return;
  const { outcomes, figures } = await playCalls([...decoded.values()].flat(), flags.calls ?? 1, gateway);
  Object.assign(measured, figures);

  // Scoring waits until now, since a long text would hold up the calls' timers.
  for (const [recording, sides] of decoded) {
    const channels = sides.map((side) => outcomes.get(side));
    const failure = channels.find((outcome) => outcome instanceof Error);
    if (failure) addFailure(measured, recording, failure);
    else await addScores(measured, recording, channels as Transcript[], flags);
  }
};

/** Also writes the transcript, if `--out` asks for it. */
async function addScores(to: Measured, recording: Labelled, heard: Transcript[], flags: EvalFlags): Promise<void> {
  checkChannels(recording, heard.length);
  const { path: file, said, target } = recording;
  for (const [index, { words, end }] of heard.entries()) {
    const text = transcriptOf(words);
    const scored = score(said[index] ?? '', text, languageOf(said.join(' '), flags.language));
    const channel = flags.multichannel ? index : undefined;
    to.results.push({ file, channel, audio_seconds: end, wer: errorRate(scored), ...scored, text });
  }
  if (!target) return;
  const formatter = formatterFor(flags.format, flags.multichannel ? heard.length : undefined);
  const complete = heard.every(({ gaps }) => gaps.length === 0);
  const output = outputFile(target);
  output.write(heard.map(formatter.add).join('') + formatter.end(complete));
  await output.end(complete);
}

function addFailure(to: Measured, { path }: Labelled, error: unknown): void {
  const message = (error as Error).message.replace(`${path}: `, '');
  to.failed.push({ file: path, error: message });
  note(`${path}: ${message}`);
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
