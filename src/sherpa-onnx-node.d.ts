// The package ships no types. These cover what Belay uses.
declare module 'sherpa-onnx-node' {
  export interface OnlineStream {
    acceptWaveform(waveform: { samples: Float32Array; sampleRate: number }): void;
    setOption(key: string, value: string): void;
  }

  export interface OnlineResult {
    text: string;
    tokens: string[];
    timestamps: number[];
    ys_probs: number[];
    segment: number;
    start_time: number;
  }

  export interface OnlineRecognizer {
    createStream(): OnlineStream;
    isReady(stream: OnlineStream): boolean;
    /** Ends the process if a stream is not ready. */
    decodeStreams(streams: OnlineStream[]): void;
    getResult(stream: OnlineStream): OnlineResult;
  }

  interface OnlineRecognizerConfig {
    featConfig: { sampleRate: number; featureDim: number };
    modelConfig: {
      transducer: { encoder: string; decoder: string; joiner: string };
      tokens: string;
      numThreads: number;
      provider: string;
    };
  }

  export type OfflineStream = OnlineStream;

  export interface OfflineResult {
    text: string;
    /** Part of a UTF-8 character shows as `<0xD0>` or as U+FFFD. */
    tokens: string[];
    timestamps: number[];
    durations?: number[];
    ys_log_probs?: number[];
    lang?: string;
  }

  export interface OfflineRecognizerConfig {
    featConfig: { sampleRate: number; featureDim: number };
    /** Beside these, one key that names the family and holds its files. */
    modelConfig: { tokens: string; numThreads: number; provider: string; [family: string]: unknown };
  }

  export interface OfflineRecognizer {
    createStream(): OfflineStream;
    setConfig(config: OfflineRecognizerConfig): void;
    /** Runs on one of libuv's threads. Several may run at once, unless `setConfig` is called between them. */
    decodeAsync(stream: OfflineStream): Promise<OfflineResult>;
    decode(stream: OfflineStream): void;
    getResult(stream: OfflineStream): OfflineResult;
  }

  export interface SpeakerEmbeddingExtractor {
    createStream(): OnlineStream & { inputFinished(): void };
    compute(stream: OnlineStream, externalBuffer: boolean): Float32Array;
  }

  export interface Vad {
    acceptWaveform(samples: Float32Array): void;
    isDetected(): boolean;
    clear(): void;
    reset(): void;
  }

  interface VadConfig {
    sileroVad: {
      model: string;
      threshold: number;
      windowSize: number;
      minSpeechDuration: number;
      minSilenceDuration: number;
      maxSpeechDuration: number;
    };
    sampleRate: number;
    numThreads: number;
  }

  const sherpa: {
    readWave(path: string): { samples: Float32Array; sampleRate: number };
    LinearResampler: new (fromRate: number, toRate: number) => { flush(samples: Float32Array): Float32Array };
    SpeakerEmbeddingExtractor: new (config: {
      model: string;
      numThreads: number;
      provider: string;
    }) => SpeakerEmbeddingExtractor;
    Vad: new (config: VadConfig, bufferSeconds: number) => Vad;
    OnlineRecognizer: new (config: OnlineRecognizerConfig) => OnlineRecognizer;
    OfflineRecognizer: new (config: OfflineRecognizerConfig) => OfflineRecognizer;
  };
  export default sherpa;
}
