import { channelsDiffer, type FileOptions } from '../../audio/file.js';
import { sameLanguage } from '../../backend/languages.js';
import { detectedLanguage, type FileTranscript } from '../../dialects/file-transcript.js';
import type { Warning } from '../../protocol/files.js';
import type { Services } from '../services.js';
import type { FileJob } from './jobs.js';
import { choosePool, detectsLanguage } from './pool-choice.js';
import { Reading, type ReadingOrder, refusalOf } from './reading.js';

/** What is wanted of a file, whatever its dialect. */
export interface FileOrder extends ReadingOrder {
  /** A speaker for each channel, if the channels differ. The file is then stored, and read twice. */
  readonly diarize?: boolean;
  /** Asks for the language to be detected, among these or, if there are none, among all. */
  readonly candidates?: readonly string[] | undefined;
  /** Those that the dialect has already found. */
  readonly warnings?: readonly Warning[];
}

/**
 * Runs a file through a session, reading it no faster than the recognizers go. It gives the whole transcript or throws
 * the refusal, and by then the slots, the lease, the decoder and the disk have been given back.
 */
export async function transcribeFile(
  services: Services,
  job: FileJob,
  order: FileOrder,
  bytes: AsyncIterable<Uint8Array>,
): Promise<FileTranscript> {
  const { applicant, spool, signal } = job;
  try {
    const { request, pool } = choosePool(services, applicant.principal, order.request, order.candidates);
    const warnings = [...(order.warnings ?? [])];
    let audioChannels = 1;
    const options: FileOptions = {
      sampleRate: pool.config.sampleRate,
      signal,
      declared: request.format,
      // The source holds the limit, since it can refuse before it reads.
      maxBytes: Infinity,
      host: { owner: applicant.principal.tenant, store: (...file) => spool.store(...file), admit: async () => {} },
      onFormat: ({ channels }) => {
        audioChannels = channels;
      },
    };
    const source = order.diarize ? await spool.keep(bytes) : bytes;
    const diarized = order.diarize === true && (await channelsDiffer(source, options));
    if (order.diarize && !diarized) {
      const message = 'speakers are told apart by channel, and this file is mono, or its channels are the same';
      warnings.push({ parameter: 'diarize', type: 'unsupported_model', message });
    }

    const { candidates } = order;
    if (candidates && candidates.length !== 1 && !detectsLanguage(pool)) {
      warnings.push(languageWarning(`the model ${pool.name} cannot detect the language`));
    }
    for (const { parameter } of warnings) applicant.note.ignore(parameter);

    const onWarning = (message: string): number =>
      warnings.push({ parameter: 'file', type: 'unsupported_encoding', message });
    const apart = diarized || request.format.multichannel === true;
    const reading = new Reading(services, job, { ...order, request });
    const { transcription: stream, channels } = await reading.run(source, { ...options, onWarning }, apart);

    const language = request.language ?? (pool.languages?.length === 1 ? pool.languages[0] : undefined);
    const detected = detectedLanguage(channels)?.code;
    if (detected && candidates?.length && !candidates.some((code) => sameLanguage(code, detected))) {
      warnings.push(languageWarning(`the language was heard as ${detected}, which is none of those given`));
    }
    return { stream, audioChannels, channels, diarized, language, warnings };
  } catch (error) {
    throw refusalOf(error);
  } finally {
    await spool.close();
  }
}

const languageWarning = (message: string): Warning => ({
  parameter: 'detect_language',
  type: 'unsupported_language',
  message,
});
