// Calls as a voice agent makes them: speech in real time, and a Finalize after each turn. See loadtest/README.md.
import { sleep } from 'k6';
import exec from 'k6/execution';
import { WebSocket } from 'k6/experimental/websockets';
import { Counter, Rate, Trend } from 'k6/metrics';
import { readSpeech } from './speech.js';
import { compareWords, wordsOf } from './words.js';

/** A setting in seconds or a count. */
function number(name, fallback) {
  const value = __ENV[name] ? Number(__ENV[name]) : fallback;
  if (!(value >= 0)) throw new Error(`${name} must be a number, such as ${fallback}`);
  return value;
}

const PRESETS = {
  // Smoke runs on shared CI machines, so it judges the words, and the time only against a hang.
  smoke: { calls: 2, seconds: 10, callSeconds: 10, finalizeMs: 5000, interimMs: 10_000, lagMs: 5000 },
  steady: { calls: 20, seconds: 300, callSeconds: 60 },
  ramp: { calls: 200, seconds: 600, callSeconds: 30 },
  soak: { calls: 20, seconds: 3600, callSeconds: 300 },
};
const SCENARIO = __ENV.SCENARIO || 'smoke';
const preset = PRESETS[SCENARIO];
if (!preset) throw new Error(`SCENARIO must be one of ${Object.keys(PRESETS).join(', ')}`);

const URLS = (__ENV.BELAY_URL || 'ws://127.0.0.1:8080').replace(/\bhttp(s?):/g, 'ws$1:').split(',');
const CALLS = number('CALLS', preset.calls);
const SECONDS = number('RUN_SECONDS', preset.seconds);
const CALL_SECONDS = number('CALL_SECONDS', preset.callSeconds);
const FRAME_MS = 20;
/** About when Pipecat sends its Finalize. */
const FINALIZE_AFTER_SECONDS = 0.2;
const HANG_UP_TIMEOUT_MS = 30_000;
const QUERY = __ENV.QUERY || '';

const sides = __ENV.SIDES
  ? JSON.parse(open(__ENV.SIDES))
  : [
      {
        audio: __ENV.AUDIO || '../samples/three-turns.wav',
        turns: JSON.parse(open(__ENV.TURNS || './three-turns.json')),
      },
    ];
// Each caller has its own copy of what it opens, so the sides are dealt out. k6's first pass, as caller 0, must open all.
const hands = Math.min(CALLS, sides.length);
const speeches = sides
  .filter((_, at) => __VU === 0 || at % hands === (__VU - 1) % hands)
  .map(({ audio, turns }) => {
    const speech = readSpeech(open(audio, 'b'), turns, FRAME_MS);
    const lengthMs = speech.frames.length * FRAME_MS;
    return { ...speech, lengthMs, callMs: lengthMs * Math.max(1, Math.round((CALL_SECONDS * 1000) / lengthMs)) };
  });

const finalizeMs = new Trend('finalize_ms', true);
const firstInterimMs = new Trend('first_interim_ms', true);
const generatorLagMs = new Trend('generator_lag_ms', true);
const wordErrors = new Rate('word_errors');
const counters = Object.fromEntries(
  [
    'calls_completed',
    'calls_dropped',
    'calls_refused',
    'gaps',
    'words_said',
    'words_lost',
    'words_extra',
    'words_wrong',
    'audio_seconds',
  ].map((name) => [name, new Counter(name)]),
);

const gracefulStop = `${Math.max(...speeches.map(({ callMs }) => callMs)) + HANG_UP_TIMEOUT_MS + 15_000}ms`;
export const options = {
  scenarios: {
    [SCENARIO]:
      SCENARIO === 'ramp'
        ? { executor: 'ramping-vus', startVUs: 1, stages: [{ duration: `${SECONDS}s`, target: CALLS }], gracefulStop }
        : { executor: 'constant-vus', vus: CALLS, duration: `${SECONDS}s`, gracefulStop },
  },
  summaryTrendStats: ['count', 'med', 'p(95)', 'p(99)', 'max'],
  thresholds: {
    calls_completed: ['count>0'],
    calls_dropped: ['count==0'],
    // A ramp is meant to pass the pool's capacity, where refusing is right.
    calls_refused: [SCENARIO === 'ramp' ? 'count>=0' : 'count==0'],
    // Whatever rate of errors is allowed for the model, Belay may give up no audio.
    gaps: ['count==0'],
    word_errors: [`rate<=${number('MAX_WORD_ERROR_RATE', 0)}`],
    finalize_ms: [`p(95)<${number('MAX_FINALIZE_MS', preset.finalizeMs ?? 150)}`],
    first_interim_ms: [`p(95)<${number('MAX_FIRST_INTERIM_MS', preset.interimMs ?? 2500)}`],
    generator_lag_ms: [`p(95)<${number('MAX_GENERATOR_LAG_MS', preset.lagMs ?? 50)}`],
  },
};

export function setup() {
  if (!__ENV.BELAY_TOKEN) exec.test.abort('set BELAY_TOKEN: `belay token --tenant loadtest` prints one');
}

export default function () {
  const speech = speeches[exec.vu.iterationInScenario % speeches.length];
  // Real callers do not all stop talking in the same instant.
  if (exec.vu.iterationInScenario === 0 && SCENARIO !== 'ramp') {
    sleep(((exec.vu.idInTest - 1) / CALLS) * Math.min(SECONDS / 2, speech.lengthMs / 1000));
  }
  new Call(URLS[(exec.vu.idInTest + exec.vu.iterationInScenario) % URLS.length], speech);
}

class Call {
  #url;
  #speech;
  #socket;
  #timer;
  #openedAt = null;
  #framesSent = 0;
  #turnsEnded = 0;
  #turnsHeard = 0;
  #finalizesSentAt = [];
  #heard = [];
  #closedInOrder = false;
  #over = false;

  constructor(url, speech) {
    this.#url = url;
    this.#speech = speech;
    const interims = QUERY.includes('interim_results=') ? '' : 'interim_results=true&';
    const query = `encoding=linear16&sample_rate=${speech.sampleRate}&${interims}${QUERY}`;
    this.#socket = new WebSocket(`${url.replace(/\/$/, '')}/v1/listen?${query}`, null, {
      headers: { Authorization: `Bearer ${__ENV.BELAY_TOKEN}` },
    });
    this.#socket.onopen = () => {
      this.#openedAt = Date.now();
      this.#play();
    };
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onerror = ({ error }) => this.#end(error);
    this.#socket.onclose = () => this.#end('closed early');
  }

  /** The nth turn of the call, which goes round the recording. Its times are on the call's clock. */
  #turn(n) {
    const { turns, lengthMs } = this.#speech;
    const { text, start, end } = turns[n % turns.length];
    const offsetMs = Math.floor(n / turns.length) * lengthMs;
    const finalizeMs = Math.min(Math.round((end + FINALIZE_AFTER_SECONDS) * 1000), lengthMs);
    return { text, startMs: start === undefined ? null : offsetMs + start * 1000, finalizeMs: offsetMs + finalizeMs };
  }

  /** Paced against the start of the call, because k6's timers run slow. */
  #play() {
    if (this.#socket.readyState !== 1) return;
    const { frames, callMs } = this.#speech;
    while (this.#dueInMs() <= 0) {
      this.#socket.send(frames[this.#framesSent++ % frames.length]);
      const sentMs = this.#framesSent * FRAME_MS;
      if (sentMs >= this.#turn(this.#turnsEnded).finalizeMs) {
        generatorLagMs.add(Date.now() - this.#openedAt - sentMs);
        this.#turnsEnded++;
        this.#finalizesSentAt.push(Date.now());
        this.#socket.send('{"type":"Finalize"}');
      }
      if (sentMs === callMs) {
        this.#socket.send('{"type":"CloseStream"}');
        this.#awaitClose(Date.now() + HANG_UP_TIMEOUT_MS);
        return;
      }
    }
    this.#timer = setTimeout(() => this.#play(), this.#dueInMs());
  }

  /** Asks the clock, because a k6 timer that follows a very short one can fire at once. */
  #awaitClose(deadlineMs) {
    if (Date.now() >= deadlineMs) this.#end('no answer to CloseStream');
    else this.#timer = setTimeout(() => this.#awaitClose(deadlineMs), deadlineMs - Date.now());
  }

  #dueInMs() {
    return this.#openedAt + (this.#framesSent + 1) * FRAME_MS - Date.now();
  }

  #receive(message) {
    if (message.type === 'Metadata') this.#closedInOrder = this.#framesSent * FRAME_MS === this.#speech.callMs;
    if (message.type !== 'Results') return;
    const words = wordsOf(message.channel.alternatives[0].transcript);
    if (message.is_final) this.#heard.push(...words);
    if (message.belay?.gaps?.length) counters.gaps.add(message.belay.gaps.length);
    const turnsAnswered = this.#turnsEnded - this.#finalizesSentAt.length;
    if (!message.is_final && words.length > 0 && this.#turnsHeard <= turnsAnswered) {
      const { startMs } = this.#turn(turnsAnswered);
      if (startMs !== null) firstInterimMs.add(Date.now() - this.#openedAt - startMs);
      this.#turnsHeard = turnsAnswered + 1;
    }
    if (!message.from_finalize) return;
    if (this.#finalizesSentAt.length === 0) this.#end('an answer to no Finalize');
    else finalizeMs.add(Date.now() - this.#finalizesSentAt.shift());
  }

  #end(reason) {
    if (this.#over) return;
    this.#over = true;
    clearTimeout(this.#timer);
    this.#socket.close();
    if (this.#openedAt === null) this.#fail('calls_refused', reason);
    else if (!this.#closedInOrder) this.#fail('calls_dropped', reason);
    else if (this.#finalizesSentAt.length > 0) this.#fail('calls_dropped', 'a Finalize was never answered');
    else this.#score();
  }

  #fail(outcome, reason) {
    counters[outcome].add(1);
    const sentSeconds = (this.#framesSent * FRAME_MS) / 1000;
    console.warn(JSON.stringify({ outcome, reason, url: this.#url, atMs: Date.now(), sentSeconds }));
    // A pending timer holds the iteration open, so this caller waits a second before it tries again.
    setTimeout(() => {}, 1000);
  }

  #score() {
    const said = Array.from({ length: this.#turnsEnded }, (_, n) => wordsOf(this.#turn(n).text)).flat();
    const { lost, extra, wrong } = compareWords(said, this.#heard);
    const errors = lost + extra + wrong;
    for (let word = 0; word < said.length; word++) wordErrors.add(word < errors);
    counters.words_said.add(said.length);
    counters.words_lost.add(lost);
    counters.words_extra.add(extra);
    counters.words_wrong.add(wrong);
    counters.audio_seconds.add(this.#speech.callMs / 1000);
    counters.calls_completed.add(1);
    if (errors === 0) return;
    console.warn(
      JSON.stringify({ outcome: 'word_errors', words: { lost, extra, wrong }, heard: this.#heard.join(' ') }),
    );
  }
}
