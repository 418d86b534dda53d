import { type ServerMessage, serverMessage, type TurnInfo } from '../../src/protocol/flux.js';
import { type Gateway, token } from './gateway.js';
import type { Live, Query } from './live.js';
import { until } from './processes.js';

type Named<T extends ServerMessage['type']> = Extract<ServerMessage, { type: T }>;
type State = 'between' | 'speaking' | 'eager';

const NEXT: Record<State, Partial<Record<TurnInfo['event'], State>>> = {
  between: { Update: 'between', StartOfTurn: 'speaking' },
  speaking: { Update: 'speaking', EagerEndOfTurn: 'eager', EndOfTurn: 'between' },
  eager: { Update: 'eager', TurnResumed: 'speaking', EndOfTurn: 'between' },
};

/** The first way in which the messages of a stream that has ended break Flux's order, if they do. */
export function disorderIn(messages: readonly ServerMessage[]): string | undefined {
  if (messages[0]?.type !== 'Connected') return 'Connected is not first';
  let state: State = 'between';
  let [index, windowEnd, eagerText] = [0, 0, ''];
  for (const [at, message] of messages.entries()) {
    if (message.sequence_id !== at) return `message ${at} has the sequence_id ${message.sequence_id}`;
    if (message.type === 'Error' && at < messages.length - 1) return 'a message follows Error';
    if (message.type !== 'TurnInfo') continue;
    const { event, transcript, words, audio_window_start: start, audio_window_end: end } = message;
    const faults = {
      [`comes while the turn is ${state}`]: !NEXT[state][event],
      'has the wrong turn_index': message.turn_index !== index,
      'has no text': /^(Start|Eager)/.test(event) && (!transcript || words.length === 0),
      'has text outside a turn': state === 'between' && event === 'Update' && transcript !== '',
      'changes the text of an eager end': state === 'eager' && event !== 'TurnResumed' && transcript !== eagerText,
      'has a trigger, or lacks one': (message.trigger !== undefined) !== (event === 'EndOfTurn'),
      'moves its window back': end < windowEnd || end < start,
      'has a word outside its window': words.some((word) => word.start < start || word.end > end),
      'has a confidence beyond 0 to 1': !(message.end_of_turn_confidence >= 0 && message.end_of_turn_confidence <= 1),
    };
    const fault = Object.keys(faults).find((name) => faults[name]);
    if (fault) return `${event} (message ${at}) ${fault}`;
    state = NEXT[state][event] ?? state;
    windowEnd = end;
    if (event === 'EagerEndOfTurn') eagerText = transcript;
    if (event === 'EndOfTurn') index++;
  }
  return state === 'between' ? undefined : 'the last turn never ends';
}

/** A plain client of `GET /v2/listen`, which checks and keeps all that it is sent. */
export class Flux {
  private constructor(readonly live: Live) {}

  static async connect(gateway: Gateway, query: Query = {}, tenant = 'acme') {
    const options = { path: '/v2/listen', token: await token(tenant) };
    return new Flux(await gateway.connect({ model: 'flux-general-en', ...query }, options));
  }

  get messages() {
    return this.live.messages.map((message) => serverMessage.parse(message));
  }

  all<T extends ServerMessage['type']>(type: T) {
    return this.messages.filter((message): message is Named<T> => message.type === type);
  }

  events(event: TurnInfo['event']) {
    return this.all('TurnInfo').filter((info) => info.event === event);
  }

  /** Waits for this many of an event, and gives them all. */
  async wait(event: TurnInfo['event'], count = 1) {
    await until(`${count} of ${event}`, () => this.events(event).length >= count);
    return this.events(event);
  }

  /** Sends audio at once, and anything else as JSON. */
  send(...parts: (Uint8Array | object)[]) {
    for (const part of parts) {
      if (part instanceof Uint8Array) this.live.send(part);
      else this.live.socket.send(JSON.stringify(part));
    }
    return this;
  }

  /** Waits for the close, and gives its code. Throws if the messages were out of order. */
  async closed() {
    const { code } = await this.live.closed;
    const disorder = disorderIn(this.messages);
    if (disorder) throw new Error(disorder);
    return code;
  }

  /** Sends `CloseStream`, and gives the text of each turn. Throws unless the close is a clean one. */
  async finish() {
    const code = await this.send({ type: 'CloseStream' }).closed();
    if (code !== 1000) throw new Error(`closed with ${code}: ${JSON.stringify(this.all('Error'))}`);
    return this.events('EndOfTurn').map(({ transcript }) => transcript);
  }
}
