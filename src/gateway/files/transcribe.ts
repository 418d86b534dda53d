// A file goes through the same sessions as a call, read no faster than the recognizers go.
//
// `FileJobs` first has it wait for a share of the gateway's memory, while `ReadAhead` keeps the upload on disk. Then a
// pool is chosen, which sets the sample rate, and `FileClient` decodes the file into a transcription and keeps the
// words. A file that has to be read twice, or from its end, is stored whole. The transcript is whole or it is
// refused: a gap, which a call would be told of, fails a file.

import { channelsDiffer, type FileOptions } from '../../audio/files/decode.js';
import { detectedLanguages, type FileOrder, type FileTranscript } from '../../dialects/file-transcript.js';
import type { Warning } from '../../protocol/common.js';
import { sameLanguage } from '../../protocol/languages.js';
import type { Services } from '../services.js';
import { FileClient, type SegmentListener } from './client.js';
import { TempFile } from './disk.js';
import { type FileJob, ffmpegHost } from './jobs.js';
import { choosePool } from './pool-choice.js';
import { refusalOf } from './source.js';
import { readReferences, withSpeakers } from './speakers.js';

/** Gives the whole transcript or throws the refusal. By then its slots, lease, decoder and disk are given back. */
export async function transcribeFile(
  services: Services,
  job: FileJob,
  order: FileOrder,
  bytes: AsyncIterable<Uint8Array>,
  onSegment?: SegmentListener,
): Promise<FileTranscript> {
  const { requester, signal } = job;
  try {
    const { request, pool } = choosePool(services, requester, order);
    const source = order.diarize && !(bytes instanceof TempFile) ? await job.store(bytes) : bytes;
    let audioChannels = 1;
    const options: FileOptions = {
      sampleRate: pool.config.sampleRate,
      signal,
      declared: request.format,
      host: ffmpegHost(job, source),
      onFormat: ({ channels }) => {
        audioChannels = channels;
      },
    };
    const knownSpeakers = order.known && (await readReferences(order.known, { ...options, host: ffmpegHost(job) }));
    const diarize = !order.diarize ? undefined : (await channelsDiffer(source, options)) ? 'channel' : 'voice';

    const unread: Warning[] = [];
    const onWarning = (message: string): number => unread.push({ parameter: 'file', type: 'unread', message });
    const apart = diarize === 'channel' || request.format.multichannel === true;
    const client = new FileClient(services, job, { ...request, diarize, knownSpeakers }, onSegment);
    const stream = await client.run(source, { ...options, onWarning }, apart);
    const { channels, ...speakers } = await withSpeakers(stream, client.channels);

    const language = request.language ?? (pool.languages?.length === 1 ? pool.languages[0] : undefined);
    const warnings = [...unread, ...requester.note.warnings, ...unexpectedLanguage(channels, order)];
    return { stream, audioChannels, channels, ...speakers, language, warnings };
  } catch (error) {
    throw refusalOf(error);
  } finally {
    job.freeDisk();
  }
}

/** A model detects among all the languages that it knows. */
function unexpectedLanguage(channels: FileTranscript['channels'], { detection }: FileOrder): Warning[] {
  const heard = detectedLanguages(channels)[0]?.code;
  if (!heard || !detection?.among.length || detection.among.some((code) => sameLanguage(code, heard))) return [];
  const message = `the language was heard as ${heard}, which is none of those given`;
  return [{ parameter: detection.option, type: 'unsupported_language', message }];
}
