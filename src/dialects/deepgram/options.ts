import { z } from 'zod';
import { BelayError } from '../../protocol/errors.js';
import type { StreamRequest } from '../dialect.js';
import { commonOptions, commonRequest, endpointingMsOf, endpointingOption, flag, whole } from '../options.js';

export const liveOptions = commonOptions.extend({
  interim_results: flag,
  vad_events: flag,
  endpointing: endpointingOption,
  utterance_end_ms: whole('must be a whole number of milliseconds').optional(),
  second_pass: flag.default(true).describe("False turns the pool's second pass off"),
  resume: z.string().optional().describe("A final's `belay.checkpoint`"),
  resumable: flag.describe('A draining gateway may close with 1012 at any final'),
});
export type LiveOptions = z.output<typeof liveOptions>;

export function liveRequest(options: LiveOptions): StreamRequest {
  const channelCount = options.multichannel ? (options.channels ?? 1) : 1;
  if (channelCount > 1 && (options.resumable || options.resume !== undefined)) {
    throw new BelayError('BAD_OPTION', 'a multichannel stream cannot be resumed: open a stream for each channel');
  }
  return {
    ...commonRequest(options),
    channelCount,
    endpointingMs: endpointingMsOf(options.endpointing),
    utteranceEndMs: options.utterance_end_ms,
    interims: options.interim_results,
    secondPass: options.second_pass,
    resume: options.resume,
    resumable: options.resumable,
  };
}
