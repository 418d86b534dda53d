// The package has only JSDoc types, which leave `readWave` and the speaker model's streams as `any`.
declare module 'sherpa-onnx-node' {
  export interface Stream {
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

  type TransducerFiles = Record<'encoder' | 'decoder' | 'joiner', string>;

  export interface OnlineRecognizer {
    createStream(): Stream;
    isReady(stream: Stream): boolean;
    /** Ends the process if a stream is not ready. */
    decodeStreams(streams: Stream[]): void;
    getResult(stream: Stream): OnlineResult;
  }

  export interface OfflineResult {
    text: string;
    /** Part of a UTF-8 character shows as `<0xD0>` or as U+FFFD. */
    tokens: string[];
    timestamps: number[];
    durations?: number[];
    ys_log_probs?: number[];
    lang?: string;
  }

  /** `Family` has one key that names the model's family and holds its files. */
  export interface RecognizerConfig<Family = Record<string, unknown>> {
    featConfig: { sampleRate: number; featureDim: number };
    modelConfig: Family & { tokens: string; numThreads: number; provider: string };
  }

  export interface OfflineRecognizer {
    createStream(): Stream;
    setConfig(config: RecognizerConfig): void;
    /** Runs on one of libuv's threads. Several may run at once, unless `setConfig` is called between them. */
    decodeAsync(stream: Stream): Promise<OfflineResult>;
  }

  export interface SpeakerEmbeddingExtractor {
    createStream(): Stream & { inputFinished(): void };
    compute(stream: Stream, externalBuffer: boolean): Float32Array;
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
    OnlineRecognizer: new (config: RecognizerConfig<{ transducer: TransducerFiles }>) => OnlineRecognizer;
    OfflineRecognizer: new (config: RecognizerConfig) => OfflineRecognizer;
  };
  export default sherpa;
}
