import { type ClientEvent, clientEvent, TRANSCRIPTION_ONLY } from '../../protocol/realtime.js';

/** The limit on an event's JSON, apart from its audio. Parsing megabytes would hold up every other client (G10). */
const MAX_ENVELOPE_CHARACTERS = 64 * 1024;
const MAX_EVENT_ID_CHARACTERS = 512;
const AUDIO_FIELD = /"audio"\s*:\s*"/;
/**
 * Matches a character in neither base64 alphabet, which Node would skip, or data after padding, which it would drop.
 */
const NOT_BASE64 = /[^\w+/=\t\n\r -]|=[\t\n\r ]*[\w+/-]/;
const CONVERSATION_EVENT = /^(response|conversation|output_audio_buffer)\./;

/** A client event that cannot be acted on. The client is told, and the session goes on. */
export class BadEvent extends Error {
  override readonly name = 'BadEvent';
  readonly code: string;
  readonly param: string | null;

  constructor(code: string, message: string, param: string | null = null) {
    super(message);
    this.code = code;
    this.param = param;
  }
}

export function jsonOf(text: string): unknown {
  if (text.length > MAX_ENVELOPE_CHARACTERS && text.length - audioLength(text) > MAX_ENVELOPE_CHARACTERS) {
    throw new BadEvent('invalid_event', 'an event may be 64 KiB at most, apart from its audio');
  }
  try {
    return JSON.parse(text);
  } catch {
    throw new BadEvent('invalid_json', 'the event is not JSON');
  }
}

export function eventIdOf(json: unknown): string | null {
  return stringField(json, 'event_id')?.slice(0, MAX_EVENT_ID_CHARACTERS) ?? null;
}

export function eventOf(json: unknown): ClientEvent {
  const { data, error } = clientEvent.safeParse(json);
  if (data) return data;
  const type = stringField(json, 'type') ?? '';
  if (CONVERSATION_EVENT.test(type)) throw new BadEvent('unsupported_event', TRANSCRIPTION_ONLY, 'type');
  if (type.startsWith('transcription_session.')) {
    throw new BadEvent('unsupported_event', 'that event belongs to the beta protocol: send session.update', 'type');
  }
  const [issue] = error.issues;
  const param = issue?.path.join('.');
  if (!param) throw new BadEvent('invalid_event', 'an event must be a JSON object with a type');
  throw new BadEvent('invalid_value', `${param}: ${issue?.message}`, param);
}

/** Some encoders break base64 into lines, which Node reads as it is. */
export function audioOf(base64: string): Uint8Array {
  if (NOT_BASE64.test(base64)) throw new BadEvent('invalid_value', 'audio: must be base64', 'audio');
  const { buffer, byteOffset, length } = Buffer.from(base64, 'base64');
  return new Uint8Array(buffer, byteOffset, length);
}

function audioLength(text: string): number {
  const field = AUDIO_FIELD.exec(text);
  if (!field) return 0;
  const start = field.index + field[0].length;
  return text.indexOf('"', start) - start;
}

function stringField(json: unknown, name: string): string | undefined {
  const value = (json as Record<string, unknown> | null | undefined)?.[name];
  return typeof value === 'string' ? value : undefined;
}
