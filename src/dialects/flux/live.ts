// Deepgram's Flux protocol. A stream's settings come from its query and from each `Configure`, and `FluxTurns` decides
// from the session's events when each turn starts and ends.
import { z } from 'zod';
import { parsed, repeated } from '../../protocol/common.js';
import { BelayError, type ErrorCode } from '../../protocol/errors.js';
import {
  type Configure,
  clientMessage,
  type ServerMessageBody,
  serverMessage,
  thresholds,
} from '../../protocol/flux.js';
import { languageTag } from '../../protocol/languages.js';
import { keyterms, redactNames, type TextOptions } from '../../protocol/text-options.js';
import type { SessionEvent } from '../../session/events.js';
import { redactableLanguage } from '../../text/settings.js';
import type { Command, Handshake, LiveDialect, LiveProtocol, StreamFacts } from '../dialect.js';
import { commonOptions, flag } from '../options.js';
import { ENDPOINT_MS, FluxTurns } from './turns.js';

const ENGLISH_MODEL = 'flux-general-en';
const MULTILINGUAL_MODEL = 'flux-general-multi';

/** Flux's names for the errors that it has too. */
const FLUX_CODES: Partial<Record<ErrorCode, string>> = {
  'DATA-0000': 'UNPARSABLE_CLIENT_MESSAGE',
  INTERNAL: 'INTERNAL_SERVER_ERROR',
};

/** Flux's clients have no KeepAlive, and ping twice a minute. This makes the default idle timeout Flux's 60 s. */
const IDLE_TIMEOUTS = 6;

const numeric = (range: z.ZodNumber): z.ZodType<number, string> => z.string().transform(Number).pipe(range);
const { eot_threshold: sure, eager_eot_threshold: eager, eot_timeout_ms: timeout } = thresholds.shape;
const languageHints = repeated(languageTag, 20);
const isFluxRedaction = (name: string): boolean => name === 'numbers' || name === 'aggressive_numbers';

const fluxOptions = commonOptions
  .pick({
    model: true,
    encoding: true,
    sample_rate: true,
    keyterm: true,
    numerals: true,
    profanity_filter: true,
    tag: true,
    traceparent: true,
  })
  .extend({
    eot_threshold: numeric(sure).default(0.7).describe('The confidence that ends a turn: 0.5 to 1'),
    eager_eot_threshold: numeric(eager.unwrap()).optional().describe('That for EagerEndOfTurn: 0.3 to 0.9'),
    eot_timeout_ms: numeric(timeout).default(5000).describe('The silence that ends any turn: 500 to 60000'),
    language_hint: languageHints.optional(),
    redact: z
      .array(z.string())
      .refine((values) => redactNames(values).every(isFluxRedaction), 'must be numbers or aggressive_numbers')
      .optional(),
    mip_opt_out: flag.describe('No effect: Belay trains on nothing'),
    redact_usage: flag.describe("No effect: Belay's records hold no text"),
  });

const fluxSettings = z.object({
  thresholds,
  keyterms,
  language_hints: languageHints,
  numerals: z.boolean().optional(),
  profanity_filter: z.boolean().optional(),
});
type FluxSettings = z.output<typeof fluxSettings>;
type FluxHandshake = Handshake<z.output<typeof fluxOptions>>;

export const fluxProtocol: LiveProtocol<z.output<typeof fluxOptions>> = {
  path: '/v2/listen',
  summary: "Transcribe live audio turn by turn over a WebSocket, in Deepgram's Flux protocol",
  query: fluxOptions,
  messages: serverMessage,
  negotiate: (handshake) => {
    const { query, pools, mayUse, idleTimeoutMs } = handshake;
    const { model, encoding, sample_rate: sampleRate, redact, keyterm = [], language_hint: hints = [] } = query;
    const asked = { ...query, thresholds: query, keyterms: keyterm, language_hints: hints };
    const settings = parsed(fluxSettings, asked, 'BAD_OPTION');
    const language = languageOf(model, settings);
    const pool = pools.choose(model, language ?? hints[0], mayUse).name;
    checkHints(hints, pool, handshake);
    return {
      request: {
        model: hints.length > 0 ? pool : model,
        language,
        detectLanguage: model === MULTILINGUAL_MODEL || hints.length > 1,
        format: { encoding, sampleRate },
        text: { ...fluxTextOptions(settings), redact },
        endpointingMs: ENDPOINT_MS,
        idleTimeoutMs: IDLE_TIMEOUTS * idleTimeoutMs,
        interims: true,
        clock: true,
      },
      open: (stream) => new FluxLive(stream, handshake, settings),
    };
  },
};

/** Deepgram's Flux protocol, in which the server says when a turn starts and ends. */
class FluxLive implements LiveDialect {
  readonly keptAliveBy = 'ping';
  readonly #stream: StreamFacts;
  readonly #handshake: FluxHandshake;
  readonly #turns: FluxTurns;
  /** As of the last message read, which may still wait behind audio. */
  #settings: FluxSettings;
  #sequence = 0;

  constructor(stream: StreamFacts, handshake: FluxHandshake, settings: FluxSettings) {
    this.#stream = stream;
    this.#handshake = handshake;
    this.#settings = settings;
    this.#turns = new FluxTurns(stream.sampleRate, settings.thresholds, languageOf(handshake.query.model, settings));
  }

  opening(): string[] {
    return [this.#encode({ type: 'Connected' })];
  }

  read(text: string): Command[] {
    const message = parsed(clientMessage, jsonOf(text), 'DATA-0000');
    if (message.type === 'Configure') return this.#configure(message);
    return [{ type: message.type === 'ForceEndTurn' ? 'finalize' : 'close' }];
  }

  render(event: SessionEvent): string[] {
    return this.#turns.follow(event).map((body) => this.#encode(this.#withLanguages(body)));
  }

  failing({ code, message }: BelayError): string[] {
    // Flux has no KeepAlive to advise.
    const description = message.replace('audio or KeepAlive', 'audio or ping');
    return [this.#encode({ type: 'Error', code: FLUX_CODES[code] ?? code, description })];
  }

  /** All of it is applied, or none. */
  #configure(change: Configure): Command[] {
    try {
      const settings = changedSettings(this.#settings, change);
      const language = languageOf(this.#handshake.query.model, settings);
      const hinted = change.language_hints;
      checkHints(hinted ?? [], this.#stream.pool, this.#handshake);
      this.#settings = settings;
      const compose = (): string[] => {
        const { numerals = false, profanity_filter = false } = { ...settings, ...this.#handshake.forced };
        this.#turns.thresholds = settings.thresholds;
        if (hinted) this.#turns.language = language;
        return [this.#encode({ type: 'ConfigureSuccess', ...settings, numerals, profanity_filter })];
      };
      return [
        { type: 'configure', settings: { text: fluxTextOptions(settings), ...(hinted && { language }) } },
        { type: 'reply', compose },
      ];
    } catch (error) {
      if (!(error instanceof BelayError)) throw error;
      const failure = { code: error.code, error_code: error.code, description: error.message };
      return [{ type: 'reply', compose: () => [this.#encode({ type: 'ConfigureFailure', ...failure })] }];
    }
  }

  #withLanguages(body: ServerMessageBody): ServerMessageBody {
    if (body.type !== 'TurnInfo' || this.#handshake.query.model !== MULTILINGUAL_MODEL) return body;
    const { language } = this.#turns;
    const languages = language && body.transcript ? [language] : [];
    return { ...body, languages, languages_hinted: this.#settings.language_hints };
  }

  #encode(body: ServerMessageBody): string {
    return JSON.stringify({ ...body, request_id: this.#stream.id, sequence_id: this.#sequence++ });
  }
}

const given = (fields: object | null | undefined): object =>
  Object.fromEntries(Object.entries(fields ?? {}).filter(([, value]) => value !== null));

/** What a change leaves out stays as it is. It throws if the result is not valid. */
function changedSettings(settings: FluxSettings, change: Configure): FluxSettings {
  const merged = { ...settings.thresholds, ...given(change.thresholds) };
  return parsed(fluxSettings, { ...settings, ...given(change), thresholds: merged }, 'BAD_OPTION');
}

/** Undefined leaves the model to find it, which it must also do among several hints. */
function languageOf(model: string | undefined, { language_hints: hinted }: FluxSettings): string | undefined {
  if (model !== ENGLISH_MODEL) return hinted.length === 1 ? hinted[0] : undefined;
  if (hinted.length > 0) throw new BelayError('BAD_OPTION', `language hints need model=${MULTILINGUAL_MODEL}`);
  return 'en';
}

/** Throws unless a stream on this pool can go on in each language. */
function checkHints(hints: readonly string[], pool: string, { pools, query, forced }: FluxHandshake): void {
  for (const hint of hints) {
    pools.choose(pool, hint);
    redactableLanguage(hint, query, forced);
  }
}

function fluxTextOptions({ keyterms: keyterm, numerals, profanity_filter }: FluxSettings): TextOptions {
  return { keyterm, numerals, profanity_filter };
}

function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new BelayError('DATA-0000', 'a text message must be JSON; send audio as binary');
  }
}
