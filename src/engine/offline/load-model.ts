import sherpa, { type OfflineResult, type RecognizerConfig } from 'sherpa-onnx-node';
import type { OfflineModel } from '../../models/model.js';
import type { RecognizerOptions } from '../runtime.js';
import { SAMPLE_RATE } from '../samples.js';
import type { FloatAudio } from './recognizer.js';

interface DecodeCall {
  /** Added to Whisper's part of the model's config, which it reads anew for each decode. */
  readonly settings?: object;
  readonly streamOptions?: Readonly<Record<string, string>>;
}

export type Decode = (audio: FloatAudio, call?: DecodeCall) => Promise<OfflineResult>;

/** The keys of sherpa-onnx's model config that name a family's files and settings. */
function familyConfig(model: OfflineModel, settings?: object): object {
  switch (model.family) {
    case 'whisper':
      return { whisper: { ...model.files, enableTokenTimestamps: Number(model.timed), ...settings } };
    case 'transducer':
      return { transducer: model.files, modelType: model.nemo ? 'nemo_transducer' : 'transducer' };
    case 'moonshine':
      return { moonshine: model.files };
    case 'sense-voice':
      return { senseVoice: { model: model.files.model, useInverseTextNormalization: 1 } };
  }
}

export function loadOffline({ model, threads, provider }: RecognizerOptions<OfflineModel>): Decode {
  const config = (settings?: object): RecognizerConfig => ({
    featConfig: { sampleRate: SAMPLE_RATE, featureDim: 80 },
    modelConfig: { ...familyConfig(model, settings), tokens: model.files.tokens, numThreads: threads, provider },
  });
  const recognizer = new sherpa.OfflineRecognizer(config());
  // The binding keeps a bare pointer to a stream that it is decoding, so the collector must not take it meanwhile.
  const decoding = new Set<unknown>();
  return async (audio, { settings, streamOptions = {} } = {}) => {
    if (settings) recognizer.setConfig(config(settings));
    const stream = recognizer.createStream();
    for (const [key, value] of Object.entries(streamOptions)) stream.setOption(key, value);
    stream.acceptWaveform(audio);
    decoding.add(stream);
    return recognizer.decodeAsync(stream).finally(() => decoding.delete(stream));
  };
}

/** sherpa-onnx catches an exception in the graph, logs it, and gives a result that looks like silence. */
export function graphFailed(): Error {
  return new Error("the model failed on this audio: the engine's log has the cause");
}
