import type { Warning } from '../protocol/common.js';

/** Proxies allow as little as 4 KiB for all of a reply's headers. */
const MAX_HEADER_CHARS = 1024;

/** A message may quote an option's name, and a callback could not be sent with a header that is not valid. */
const headerValue = (text: string): string => text.replace(/[^ -~]/g, '?').slice(0, MAX_HEADER_CHARS);

/** `belay-ignored` names the options that had no effect. `belay-warnings` has every message, the file's own first. */
export function warningHeaders(warnings: readonly Warning[]): Record<string, string> {
  const ignored = warnings.filter(({ type }) => type === 'ignored');
  const names = ignored.map(({ parameter }) => parameter.replace(/[^\w.-]/g, '_'));
  const messages = [...warnings.filter((each) => !ignored.includes(each)), ...ignored].map(({ message }) => message);
  return {
    ...(names.length > 0 && { 'belay-ignored': headerValue(names.join(', ')) }),
    ...(messages.length > 0 && { 'belay-warnings': headerValue(messages.join('; ')) }),
  };
}
