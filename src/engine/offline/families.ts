// Loads each family of offline model behind one function. What is common to all of them is in `guards.ts`.
import type { OfflineResult } from 'sherpa-onnx-node';
import type { MoonshineModel, StreamingModel } from '../../models/model.js';
import type { RecognizerOptions } from '../runtime.js';
import { exactPadding, SAMPLE_RATE, toMs, toSamples } from '../samples.js';
import { loadStreamingRecognizer, measureGrid } from '../streaming/recognizer.js';
import { graphFailed, loadOffline } from './load-model.js';
import { withoutLoops } from './loops.js';
import { type ModelOutput, modelTokensOf } from './model-tokens.js';
import { type FloatAudio, secondsOf, type Transcribe } from './recognizer.js';
import { VoiceMap } from './voice-map.js';
import { transcribeWhisper } from './whisper.js';

/** A graph's convolutions fail on less audio than they span, and a transducer's failure ends the process. */
const MIN_SECONDS = 0.5;
/** sherpa-onnx's limit for each version of Moonshine. A result that reaches it is checked for loops. */
const MOONSHINE_TOKENS_PER_SECOND = { fourFiles: 6, twoFiles: 15 };

export function loadTranscriber({ model, ...options }: RecognizerOptions): Transcribe {
  if (model.family === 'streaming-transducer') return loadStreaming({ ...options, model });
  const decode = loadOffline({ ...options, model });
  if (model.family === 'whisper') return (audio, asked) => transcribeWhisper(decode, audio, asked);
  return async (audio) => {
    const result = await decode(longEnough(audio));
    if (model.family === 'moonshine') return readMoonshine(result, audio, model);
    return model.family === 'sense-voice' ? readSenseVoice(result) : { tokens: modelTokensOf(result) };
  };
}

function readMoonshine(result: OfflineResult, audio: FloatAudio, { files }: MoonshineModel): ModelOutput {
  const [tokens, seconds] = [modelTokensOf(result), secondsOf(audio)];
  // It may write nothing for a cough, but not for talk.
  if (result.tokens.length === 0 && new VoiceMap(audio).holdsTalk({ start: 0, end: seconds })) throw graphFailed();
  const limit = MOONSHINE_TOKENS_PER_SECOND['mergedDecoder' in files ? 'twoFiles' : 'fourFiles'];
  const cutOff = result.tokens.length >= Math.floor(seconds * limit) - 1;
  return { tokens: cutOff ? withoutLoops(tokens, seconds) : tokens };
}

/** sherpa-onnx fixes this model's language when it loads, so it always detects. */
function readSenseVoice(result: OfflineResult): ModelOutput {
  // It writes a language, such as <|en|> or <|nospeech|>, before any word.
  if (!result.lang) throw graphFailed();
  return { tokens: modelTokensOf(result), language: /^<\|([a-z]{2,3})\|>$/.exec(result.lang)?.[1] };
}

/** Runs a streaming model over a whole utterance, with the silence that it needs on both sides. */
function loadStreaming(options: RecognizerOptions<StreamingModel>): Transcribe {
  const { leadInMs, tailMs } = options.model;
  const recognizer = loadStreamingRecognizer(options);
  const timing = measureGrid(recognizer);
  return async (audio, { language }) => {
    const { sampleRate } = audio;
    const silence = (ms: number): Float32Array => new Float32Array(Math.ceil((ms * sampleRate) / 1000));
    const heard = toSamples(leadInMs + 1000 * secondsOf(audio));
    // sherpa-onnx's resampler holds back its last few samples.
    const paddingMs = toMs(exactPadding(timing, heard, toSamples(tailMs))) + (sampleRate === SAMPLE_RATE ? 0 : 10);
    const stream = recognizer.createStream();
    if (language) stream.setOption('language', language);
    for (const samples of [silence(leadInMs), audio.samples, silence(paddingMs)]) {
      if (samples.length > 0) stream.acceptWaveform({ samples, sampleRate });
    }
    while (recognizer.isReady(stream)) recognizer.decodeStreams([stream]);
    const result = recognizer.getResult(stream);
    const timestamps = result.timestamps.map((time) => time - leadInMs / 1000);
    return { tokens: modelTokensOf({ ...result, timestamps, ys_log_probs: result.ys_probs }) };
  };
}

function longEnough(audio: FloatAudio): FloatAudio {
  if (secondsOf(audio) >= MIN_SECONDS) return audio;
  const samples = new Float32Array(Math.ceil(MIN_SECONDS * audio.sampleRate));
  samples.set(audio.samples);
  return { samples, sampleRate: audio.sampleRate };
}
