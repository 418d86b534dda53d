import { type Access, checkGateway, type ListedModel, RECOGNIZER_AWAY, TokenNeeded } from './access.js';
import { StreamAttempt } from './attempt.js';
import { announce, askForToken, clock, find, READY, type Status, showStatus } from './dom.js';
import { LevelMeter, type Microphone, openMicrophone } from './microphone.js';
import type { Options } from './options.js';
import type { ModelPanel } from './panels.js';
import { decodeRecording, Recording } from './recording.js';
import { FileHeading, type TranscriptView } from './transcript.js';

interface PageParts {
  readonly access: Access;
  readonly transcript: TranscriptView;
  readonly modelPanel: ModelPanel;
  readonly options: Options;
  /** Checks the gateway and the token, and shows the model. */
  refresh(): Promise<ListedModel>;
}

/** One use of the microphone, or one file. */
interface Take {
  readonly audio: Recording;
  readonly heading?: FileHeading;
  /** Only while it records. */
  microphone?: Microphone | undefined;
  /** Absent once one has failed, until the visitor tries again. */
  attempt?: StreamAttempt | undefined;
  /** Something to say when it is over. */
  remark?: string;
}

/** Transcribes one recording at a time. Its audio is kept until it has text, or the visitor discards it. */
export class Recorder {
  readonly #page: PageParts;
  readonly #meter = new LevelMeter(find('#meter'));
  /** A token for the take that is being prepared. Cancelling clears it, so the work's late result is ignored. */
  #preparing: object | undefined;
  #take: Take | undefined;
  readonly #waiting: File[] = [];

  constructor(page: PageParts) {
    this.#page = page;
  }

  get busy(): boolean {
    return this.#preparing !== undefined || this.#take !== undefined;
  }

  /** The main button. Once the microphone has stopped it does nothing, so that a second press costs no words. */
  press(): void {
    if (!this.busy) void this.#talk();
    else if (this.#take?.microphone) this.#stopRecording(this.#take);
    else if (this.#preparing || (this.#take?.heading && this.#take.attempt)) this.discard();
  }

  /** They are transcribed one by one, after whatever is under way. */
  openFiles(files: readonly File[]): void {
    this.#waiting.push(...files);
    this.#takeNextFile();
  }

  /** Sends the kept audio, unless a stream is already at it. */
  retry(): void {
    const take = this.#take;
    if (!take || take.attempt) return;
    // It goes in bursts, and the waits between them must not pass for the speaker's pauses.
    const { stream } = this.#begin(take, { endpointing: false });
    void stream.sendFrom(take.audio.blocks).then(() => stream.close());
  }

  discard(): void {
    const take = this.#take;
    take?.attempt?.stream.abort();
    take?.heading?.stop();
    this.#end(take && !take.heading ? `${length(take)} of audio was discarded, with no text.` : '');
  }

  /** Shows why something failed, and the token's field if that is the way on. */
  showError(error: Error): void {
    if (error instanceof TokenNeeded) askForToken(true);
    showStatus(error.message ? { ...READY, label: 'Stopped', tone: 'trouble', notice: error.message } : READY);
  }

  #takeNextFile(): void {
    const file = this.busy ? undefined : this.#waiting.shift();
    const names = this.#waiting.map(({ name }) => name);
    announce('#waiting', names.length > 0 ? `Next: ${names.join(', ')}` : '');
    if (file) void this.#transcribeFile(file);
  }

  async #transcribeFile(file: File): Promise<void> {
    const { transcript } = this.#page;
    const reading = this.#ready().then(() => decodeRecording(file));
    const audio = await this.#prepare('Reading the file', reading, (error) => {
      // The next file's progress is about to take the notice's place.
      const heading = new FileHeading(file.name, 1);
      heading.stop(error.message || 'It needs a token.');
      transcript.append(heading.element);
    });
    if (!audio) return;
    const heading = new FileHeading(file.name, audio.seconds);
    transcript.append(heading.element);
    this.#take = { audio, heading };
    this.retry();
  }

  async #ready(): Promise<void> {
    const { available } = await this.#page.refresh();
    await checkGateway();
    if (!available) throw new Error(RECOGNIZER_AWAY);
  }

  /** Undefined if the work failed or was cancelled. `passedOver` is told of a failure if files are waiting. */
  async #prepare<T>(label: string, work: Promise<T>, passedOver?: (error: Error) => void): Promise<T | undefined> {
    const mine = {};
    this.#preparing = mine;
    showStatus({ label, tone: 'idle', button: 'Cancel' });
    find('#talk').focus();
    const result = await work.catch((error: Error) => error);
    if (this.#preparing !== mine) return undefined;
    this.#preparing = undefined;
    if (!(result instanceof Error)) return result;
    this.showError(result);
    if (this.#waiting.length > 0) passedOver?.(result);
    this.#takeNextFile();
    return undefined;
  }

  async #talk(): Promise<void> {
    const opening = openMicrophone(() => this.#ready());
    const microphone = await this.#prepare('Starting', opening);
    if (!microphone) return opening.then((late) => late.close()).catch(() => {});
    const take: Take = { audio: new Recording(microphone.sampleRate), microphone };
    this.#take = take;
    const { stream } = this.#begin(take, {});
    const onAudio = (samples: Float32Array): void => {
      take.audio.addSamples(samples);
      stream.send(samples);
      this.#meter.add(samples);
    };
    microphone.start(onAudio, () => {
      take.remark = 'The microphone was disconnected.';
      this.#stopRecording(take);
    });
  }

  #stopRecording(take: Take): void {
    this.#closeMicrophone(take);
    take.attempt?.stream.finalize();
    take.attempt?.stream.close();
    this.#showProgress(take);
  }

  #closeMicrophone(take: Take): void {
    take.microphone?.close();
    take.microphone = undefined;
    this.#meter.reset();
  }

  #begin(take: Take, query: { endpointing?: false }): StreamAttempt {
    const { access, options, transcript, modelPanel } = this.#page;
    const attempt = new StreamAttempt(access, take.audio, { ...options.query, ...query });
    take.attempt = attempt;
    transcript.breakTurn(take.audio.startSeconds);
    this.#showProgress(take);
    const current = (): boolean => this.#take === take;
    const following = attempt.follow({
      changed: () => current() && this.#showProgress(take),
      result(result): void {
        if (!current()) return;
        transcript.show(result);
        if (result.type !== 'final') return;
        modelPanel.mark(result.words);
        take.heading?.advance(take.audio.startSeconds, result.words.length > 0);
      },
    });
    following.then(
      () => current() && this.#finish(take),
      (error: Error) => current() && this.#fail(take, error),
    );
    return attempt;
  }

  #showProgress(take: Take): void {
    if (!take.attempt) return;
    const { connected, trouble } = take.attempt;
    const finishing = !take.microphone && !take.heading;
    const button: Status['button'] = finishing ? 'Finishing' : 'Stop';
    askForToken(trouble instanceof TokenNeeded);
    if (trouble) {
      const notice = `${trouble.message} Your audio is being kept, and the page keeps trying.`;
      const kept = finishing ? 'waiting' : undefined;
      showStatus({ label: connected ? 'Waiting' : 'Reconnecting', tone: 'trouble', notice, button, kept });
    } else if (!connected) showStatus({ label: 'Connecting', tone: 'idle', button });
    else if (finishing) showStatus({ label: 'Finishing', tone: 'idle', button });
    else showStatus({ label: take.heading ? 'Transcribing' : 'Listening', tone: 'live', button });
  }

  #fail(take: Take, error: Error): void {
    take.attempt = undefined;
    this.#closeMicrophone(take);
    this.#page.transcript.breakTurn();
    askForToken(error instanceof TokenNeeded);
    const stopped = take.heading ? 'The file has stopped' : 'Recording has stopped';
    const notice = `${error.message} ${stopped}, and the ${length(take)} of audio with no text yet is kept.`;
    showStatus({ ...READY, label: 'Stopped', tone: 'trouble', notice, kept: 'failed' });
  }

  #finish(take: Take): void {
    take.heading?.finish();
    this.#end(take.remark ?? '');
  }

  #end(notice: string): void {
    if (this.#take) this.#closeMicrophone(this.#take);
    this.#take = this.#preparing = undefined;
    this.#page.transcript.breakTurn();
    showStatus({ ...READY, notice });
    this.#takeNextFile();
  }
}

const length = ({ audio }: Take): string => clock(Math.ceil(audio.seconds));
