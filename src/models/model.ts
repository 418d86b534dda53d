type Files<Part extends string> = { readonly [P in Part | 'tokens']: string };

interface Described {
  readonly name: string;
  readonly capitalsOnly: boolean;
  /** The language tags that it can be told. Null when its files do not say. */
  readonly languages: readonly string[] | null;
  /** From its `model.json`. */
  readonly maxActiveConnections?: number;
}

export interface StreamingModel extends Described {
  readonly family: 'streaming-transducer';
  readonly files: Files<'encoder' | 'decoder' | 'joiner'>;
  readonly tailMs: number;
  readonly leadInMs: number;
}

/** Parakeet, or an offline Zipformer. */
export interface TransducerModel extends Described {
  readonly family: 'transducer';
  readonly files: Files<'encoder' | 'decoder' | 'joiner'>;
  readonly nemo: boolean;
}

export interface WhisperModel extends Described {
  readonly family: 'whisper';
  readonly files: Files<'encoder' | 'decoder'>;
  readonly multilingual: boolean;
  /** Its decoder gives out the attention that word times are read from. */
  readonly timed: boolean;
}

export interface MoonshineModel extends Described {
  readonly family: 'moonshine';
  readonly files:
    | Files<'preprocessor' | 'encoder' | 'uncachedDecoder' | 'cachedDecoder'>
    | Files<'encoder' | 'mergedDecoder'>;
}

export interface SenseVoiceModel extends Described {
  readonly family: 'sense-voice';
  readonly files: Files<'model'>;
}

/** It hears a whole utterance at once. */
export type OfflineModel = TransducerModel | WhisperModel | MoonshineModel | SenseVoiceModel;
export type Model = StreamingModel | OfflineModel;
