// Sends one recording through a gateway, with a resuming stream for each channel, and writes what comes back.
import { type Final, ListenError, type ListenStream, listen, type Span } from '../../client/node.js';
import type { Formatter } from './formats.js';
import type { GatewayAccess } from './gateway.js';
import { minutesAndSeconds, type Output } from './output.js';
import { RECORDING_RATE, type Recording } from './recording.js';

interface Options {
  readonly output: Output;
  readonly formatter: Formatter;
  readonly realtime: boolean;
  warn(message: string): void;
}

/** Writes all the text that comes, and then throws if that is not all there was. */
export async function streamRecording(recording: Recording, gateway: GatewayAccess, options: Options): Promise<void> {
  const { output, formatter, realtime, warn } = options;
  const streams = Array.from({ length: recording.channels }, () => listen({ ...gateway, sampleRate: RECORDING_RATE }));
  const doneSeconds = streams.map(() => 0);
  const missing: Span[] = [];
  const warnings: string[] = [];
  let failure: Error | undefined;

  const read = async (stream: ListenStream, channel: number): Promise<void> => {
    try {
      for await (const event of stream) {
        if (event.type === 'warning') warnings.push(event.message);
        if (event.type === 'final') {
          missing.push(...missingIn(event));
          doneSeconds[channel] = event.end;
          output.write(formatter.add(event, channel));
        }
        const done = Math.min(...doneSeconds);
        const share = recording.seconds ? ` (${Math.round((100 * done) / recording.seconds)}%)` : '';
        const status = `${minutesAndSeconds(done)} transcribed${share}`;
        if (event.type === 'reconnecting') output.progress(`${status}, trying again: ${event.reason}`);
        else output.progress(status, event.type === 'interim' ? event.text : '');
      }
    } catch (error) {
      if (!(error instanceof ListenError)) throw error;
      failure ??= error;
      recording.stop();
    }
  };

  output.progress('connecting');
  void send(realtime ? recording.paced() : recording.blocks(), streams);
  await Promise.all(streams.map(read));
  failure ??= recording.failure ?? (missing.length > 0 ? new Error(describeMissing(missing)) : undefined);
  const complete = !failure && !recording.stopped;
  // A run that never began leaves no empty transcript behind.
  await output.end(failure && Math.max(...doneSeconds) === 0 ? '' : formatter.end(complete), complete);
  for (const message of [...recording.warnings, ...warnings]) warn(message);
  if (failure) throw failure;
}

/** The channels go in step, so that the recording is read once and none is held in memory. */
async function send(audio: AsyncIterable<Int16Array[]>, streams: readonly ListenStream[]): Promise<void> {
  for await (const blocks of audio) {
    await Promise.all(streams.map((stream, channel) => stream.sendFrom(blocks.slice(channel, channel + 1))));
  }
  for (const stream of streams) stream.close();
}

/** The audio of a final that may have lost words. */
export const missingIn = (final: Final): readonly Span[] =>
  final.truncated && final.gaps.length === 0 ? [final] : final.gaps;

export function describeMissing(spans: readonly Span[]): string {
  const named = spans.slice(0, 5).map(({ start, end }) => `${start.toFixed(1)} to ${end.toFixed(1)} s`);
  const rest = spans.length > named.length ? ` and ${spans.length - named.length} more` : '';
  return `the transcript is incomplete: no recognizer heard ${named.join(', ')}${rest}; run it again`;
}
