// The gateway's messages, as the client's events.
import type { BelayField, Results } from '../protocol/deepgram.js';
import type { Final, Interim, Span } from './types.js';

/** Puts a time of the gateway's on the stream's clock, without the noise of binary fractions. */
export function onClock(seconds: number, originSeconds: number): number {
  return Math.round((seconds + originSeconds) * 1e6) / 1e6;
}

function spanOf({ start, end }: Span, originSeconds: number): Span {
  return { start: onClock(start, originSeconds), end: onClock(end, originSeconds) };
}

export function interimOf(results: Results, originSeconds: number): Interim {
  const [best] = results.channel.alternatives;
  return {
    type: 'interim',
    ...spanOf({ start: results.start, end: results.start + results.duration }, originSeconds),
    text: best.transcript,
    words: best.words.map((word) => ({
      text: word.punctuated_word,
      ...spanOf(word, originSeconds),
      confidence: word.confidence,
      joined: word.joined ?? false,
      ...(word.speaker !== undefined && { speaker: word.speaker }),
    })),
  };
}

export function finalOf(results: Results, belay: BelayField, originSeconds: number): Final {
  return {
    ...interimOf(results, originSeconds),
    type: 'final',
    speechFinal: results.speech_final,
    fromFinalize: results.from_finalize,
    latencyMs: belay.latency_ms,
    truncated: belay.truncated,
    gaps: belay.gaps.map((gap) => spanOf(gap, originSeconds)),
    source: belay.source,
    sessionId: results.metadata.request_id,
    model: results.metadata.model_info.name,
  };
}
