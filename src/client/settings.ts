import type { Encoding, ListenOptions } from './types.js';

const SAMPLE_BYTES: Record<Encoding, number> = { linear16: 2, linear32: 4, mulaw: 1, alaw: 1 };
/** A gateway may need some 10 s of audio before it can give a final. */
const MIN_BUFFERED_SECONDS = 30;

export interface Settings extends Required<Omit<ListenOptions, 'url' | 'query' | 'encoding' | 'channels'>> {
  readonly url: URL;
  /** One sample of every channel. */
  readonly frameBytes: number;
}

/** Checks the options that the client itself depends on. The gateway checks the rest. */
export function settingsOf(options: ListenOptions): Settings {
  const { token, encoding = 'linear16', sampleRate = 16_000, channels = 1 } = options;
  const { maxBufferedSeconds = 300, reconnectTimeoutMs = 120_000, responseTimeoutMs = 10_000 } = options;
  if (!Object.hasOwn(SAMPLE_BYTES, encoding)) {
    const raw = Object.keys(SAMPLE_BYTES).join(', ');
    throw new TypeError(`only raw audio can be resumed: encoding must be one of ${raw}`);
  }
  if (![sampleRate, channels].every((value) => Number.isInteger(value) && value > 0)) {
    throw new RangeError('sampleRate and channels must be positive whole numbers');
  }
  if (!(maxBufferedSeconds >= MIN_BUFFERED_SECONDS)) {
    throw new RangeError(`maxBufferedSeconds must be at least ${MIN_BUFFERED_SECONDS}`);
  }

  const url = listenUrl(options.url);
  const own = { encoding, sample_rate: sampleRate, channels, resumable: true };
  if (!url.searchParams.has('interim_results')) url.searchParams.set('interim_results', 'true');
  for (const [name, value] of Object.entries({ ...options.query, ...own })) {
    if (value === undefined) continue;
    url.searchParams.delete(name);
    for (const each of [value].flat()) url.searchParams.append(name, String(each));
  }
  const frameBytes = SAMPLE_BYTES[encoding] * channels;
  return { url, token, sampleRate, frameBytes, maxBufferedSeconds, reconnectTimeoutMs, responseTimeoutMs };
}

/** A path prefix is kept, for a gateway behind a proxy. `/v1` or `/v1/listen` may be there already. */
export function listenUrl(given: string): URL {
  if (!/^(http|ws)s?:\/\//i.test(given) || !URL.canParse(given)) {
    throw new TypeError('the URL must be a full http://, https://, ws:// or wss:// address');
  }
  const url = new URL(given.replace(/^http/i, 'ws'));
  url.pathname = `${url.pathname.replace(/(\/v1(\/listen)?)?\/*$/, '')}/v1/listen`;
  url.hash = '';
  return url;
}
