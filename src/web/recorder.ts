// Transcribes one recording at a time. Its audio is kept until it has text, or the visitor discards it.
import { bytesOf, type ReplayBuffer } from '../client/replay-buffer.js';
import * as access from './access.js';
import { StreamAttempt } from './attempt.js';
import { announce, askForToken, clock, find, READY, type Status, showStatus } from './dom.js';
import { type Microphone, openMicrophone } from './microphone.js';
import { chosenQuery, offerLanguages } from './options.js';
import { markHeard, showHowToConnect, showModel } from './panels.js';
import { decodeRecording, newRecording } from './recording.js';
import { breakTurn, FileHeading, show } from './transcript.js';

/** One use of the microphone, or one file. */
interface Take {
  readonly audio: ReplayBuffer;
  readonly heading?: FileHeading;
  /** Only while it records. */
  microphone?: Microphone;
  /** Absent once one has failed, until the visitor tries again. */
  attempt?: StreamAttempt;
  /** Something to say when it is over. */
  remark?: string;
}

/** The work that prepares the next take. Cancelling clears it, so that its late result is ignored. */
let preparing: Promise<unknown> | undefined;
let current: Take | undefined;
const waiting: File[] = [];

export const isBusy = (): boolean => preparing !== undefined || current !== undefined;

/** Checks the gateway and the token, and shows the model. */
export async function refresh(): Promise<access.ListedModel> {
  const model = await access.modelFor(await access.currentToken());
  askForToken(false);
  await offerLanguages(model);
  showModel(model);
  showHowToConnect(access.devPaths);
  return model;
}

/** The main button. Once the microphone has stopped it does nothing, so that a second press costs no words. */
export function press(): void {
  if (!isBusy()) void talk();
  else if (current?.microphone) stopRecording(current);
  else if (preparing || (current?.heading && current.attempt)) discard();
}

/** They are transcribed one by one, after whatever is under way. */
export function openFiles(files: Iterable<File>): void {
  waiting.push(...files);
  void takeNextFile();
}

/** Sends the kept audio, unless a stream is already at it. */
export function retry(): void {
  if (!current || current.attempt) return;
  // It goes in bursts, and the waits between them must not pass for the speaker's pauses.
  const { stream } = begin(current, { endpointing: false });
  void stream.sendFrom(current.audio.entries.filter((entry) => entry !== 'Finalize')).then(() => stream.close());
}

export function discard(): void {
  current?.attempt?.stream.abort();
  current?.heading?.stop();
  end(current && !current.heading ? `${lengthOf(current)} of audio was discarded, with no text.` : '');
}

/** Shows why something failed, and the token's field if that is the way on. */
export function showError(error: Error): void {
  if (error instanceof access.TokenNeeded) askForToken(true);
  showStatus(error.message ? { ...READY, label: 'Stopped', tone: 'trouble', notice: error.message } : READY);
}

async function takeNextFile(): Promise<void> {
  const file = isBusy() ? undefined : waiting.shift();
  announce('#waiting', waiting.length > 0 ? `Next: ${waiting.map(({ name }) => name).join(', ')}` : '');
  if (!file) return;
  const reading = ready().then(() => decodeRecording(file));
  // The next file's progress is about to take the notice's place.
  const passOver = (error: Error): void => new FileHeading(file.name, 1).stop(error.message || 'It needs a token.');
  const audio = await prepare('Reading the file', reading, passOver);
  if (!audio) return;
  current = { audio, heading: new FileHeading(file.name, audio.seconds) };
  retry();
}

const ready = (): Promise<void> => refresh().then(access.checkReady);

/** Undefined if the work failed or was cancelled. `passOver` is told of a failure if files are waiting. */
async function prepare<T>(label: string, work: Promise<T>, passOver?: (error: Error) => void): Promise<T | undefined> {
  preparing = work;
  showStatus({ label, tone: 'idle', button: 'Cancel' });
  find('#talk').focus();
  const result = await work.catch((error: Error) => error);
  if (preparing !== work) return undefined;
  preparing = undefined;
  if (!(result instanceof Error)) return result;
  showError(result);
  if (waiting.length > 0) passOver?.(result);
  void takeNextFile();
  return undefined;
}

async function talk(): Promise<void> {
  const opening = openMicrophone(ready);
  const microphone = await prepare('Starting', opening);
  if (!microphone) return opening.then((late) => late.close()).catch(() => {});
  const take: Take = { audio: newRecording(microphone.sampleRate), microphone };
  current = take;
  const { stream } = begin(take, {});
  const onAudio = (samples: Float32Array): void => {
    take.audio.add(bytesOf(samples));
    stream.send(samples);
  };
  microphone.start(onAudio, () => {
    take.remark = 'The microphone was disconnected.';
    stopRecording(take);
  });
}

function stopRecording(take: Take): void {
  closeMicrophone(take);
  take.attempt?.stream.finalize();
  take.attempt?.stream.close();
  showProgress(take);
}

function closeMicrophone(take: Take): void {
  take.microphone?.close();
  take.microphone = undefined;
}

function begin(take: Take, query: { endpointing?: false }): StreamAttempt {
  take.attempt = new StreamAttempt(take.audio.sampleRate, { ...chosenQuery(), ...query });
  const originSeconds = take.audio.startSeconds;
  breakTurn();
  showProgress(take);
  const following = take.attempt.follow((result) => {
    if (current !== take) return;
    if (result) show(result, originSeconds);
    if (result?.type === 'final') {
      take.audio.releaseBefore(originSeconds + result.end);
      markHeard(result.words);
      take.heading?.advance(take.audio.startSeconds, result.words.length > 0);
    }
    showProgress(take);
  });
  following.then(
    () => current === take && finish(take),
    (error: Error) => current === take && fail(take, error),
  );
  return take.attempt;
}

function showProgress(take: Take): void {
  if (!take.attempt) return;
  const { connected, trouble } = take.attempt;
  const finishing = !take.microphone && !take.heading;
  const button: Status['button'] = finishing ? 'Finishing' : 'Stop';
  askForToken(trouble instanceof access.TokenNeeded);
  if (trouble) {
    const notice = `${trouble.message} Your audio is being kept, and the page keeps trying.`;
    const kept = finishing ? 'waiting' : undefined;
    showStatus({ label: connected ? 'Waiting' : 'Reconnecting', tone: 'trouble', notice, button, kept });
  } else if (!connected) showStatus({ label: 'Connecting', tone: 'idle', button });
  else if (finishing) showStatus({ label: 'Finishing', tone: 'idle', button });
  else showStatus({ label: take.heading ? 'Transcribing' : 'Listening', tone: 'live', button });
}

function fail(take: Take, error: Error): void {
  take.attempt = undefined;
  closeMicrophone(take);
  breakTurn();
  askForToken(error instanceof access.TokenNeeded);
  const stopped = take.heading ? 'The file has stopped' : 'Recording has stopped';
  const notice = `${error.message} ${stopped}, and the ${lengthOf(take)} of audio with no text yet is kept.`;
  showStatus({ ...READY, label: 'Stopped', tone: 'trouble', notice, kept: 'failed' });
}

function finish(take: Take): void {
  take.heading?.finish();
  end(take.remark ?? '');
}

function end(notice: string): void {
  current?.microphone?.close();
  current = preparing = undefined;
  breakTurn();
  showStatus({ ...READY, notice });
  void takeNextFile();
}

const lengthOf = ({ audio }: Take): string => clock(Math.ceil(audio.seconds));
