// What Belay's dialects share on the wire.
import { z } from 'zod';

/** The largest WebSocket message from a client, unless its dialect says otherwise. */
export const MAX_FRAME_BYTES = 4 * 1024 * 1024;

/** An option that had no effect, or a part of a file that could not be read. */
export const warning = z.object({ parameter: z.string(), type: z.string(), message: z.string() });
export type Warning = z.infer<typeof warning>;

/** Audio that was not transcribed, in seconds. */
export const gap = z.object({ start: z.number(), end: z.number() });

/** Deepgram's SDKs allow one string in place of a list of them. */
export const oneOrMore = z.preprocess((given) => (typeof given === 'string' ? [given] : given), z.array(z.string()));

/** The first fault that a schema found, as `path: message`. */
export function firstIssue({ issues: [issue] }: z.ZodError): string {
  return [issue?.path.join('.'), issue?.message].filter(Boolean).join(': ');
}
