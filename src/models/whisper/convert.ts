// Turns a Whisper checkpoint into the folder that sherpa-onnx loads, with int8 weights and with word times.
import { existsSync } from 'node:fs';
import { open, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Architecture, parametersOf, parseArchitecture } from './architecture.js';
import { BadCheckpoint, CONFIG } from './checkpoint-files.js';
import { buildDecoder } from './decoder.js';
import { buildEncoder } from './encoder.js';
import { type Generation, readGeneration } from './generation.js';
import { Weights } from './safetensors.js';
import { tokenList } from './vocabulary.js';

const SPACE_TOKEN = 220;
/** An engine's stream limit is this divided by its encoder's parameters: 8 for tiny, 4 for base, 2 for larger ones. */
const STREAM_BUDGET = 90e6;
const MIN_STREAMS = 2;
const MAX_STREAMS = 8;

/** Writes into the folder `target`. `onProgress` gets the share that is done, from 0 to 1. */
export async function convertWhisper(
  checkpoint: string,
  target: string,
  onProgress: (share: number) => void = () => {},
): Promise<void> {
  if (!existsSync(join(checkpoint, CONFIG))) throw new BadCheckpoint(`has no ${CONFIG}`);
  const config = parseArchitecture(await readFile(join(checkpoint, CONFIG)));
  const generation = readGeneration(checkpoint, config);
  const weights = await Weights.open(checkpoint);
  const tokens = tokenList(checkpoint, generation.end);
  // Building checks the name and shape of every tensor, before any is read.
  const graphs = {
    'encoder.onnx': buildEncoder(config, weights).encode(metadataOf(config, generation)),
    'decoder.onnx': buildDecoder(config, generation, weights).encode(),
  };

  const parameters = parametersOf(config);
  let writtenBytes = 0;
  for (const [name, chunks] of Object.entries(graphs)) {
    const file = await open(join(target, name), 'w');
    try {
      for await (const chunk of chunks) {
        await file.appendFile(chunk);
        writtenBytes += chunk.length;
        onProgress(Math.min(1, writtenBytes / (parameters.encoder + parameters.decoder)));
      }
    } finally {
      await file.close();
    }
  }
  await writeFile(join(target, 'tokens.txt'), tokens);
  const affordable = Math.floor(STREAM_BUDGET / parameters.encoder);
  const maxActiveConnections = Math.min(MAX_STREAMS, Math.max(MIN_STREAMS, affordable));
  await writeFile(join(target, 'model.json'), `${JSON.stringify({ maxActiveConnections })}\n`);
}

/** What sherpa-onnx reads from the encoder's file. */
function metadataOf(config: Architecture, generation: Generation): Record<string, unknown> {
  const { start, languages, transcribe, noTimestamps } = generation;
  // The language here only holds a place for the one that is asked for or detected.
  const [language] = languages.values();
  return {
    model_type: 'whisper',
    n_mels: config.num_mel_bins,
    n_text_layer: config.decoder_layers,
    n_text_ctx: config.max_target_positions,
    n_text_state: config.d_model,
    n_vocab: config.vocab_size,
    n_alignment_heads: generation.alignmentHeads.length,
    sot: start,
    eot: generation.end,
    blank_id: SPACE_TOKEN,
    translate: generation.translate,
    transcribe,
    no_timestamps: noTimestamps,
    no_speech: noTimestamps - 1,
    ...(language === undefined
      ? { is_multilingual: 0, sot_sequence: [start] }
      : {
          is_multilingual: 1,
          sot_sequence: [start, language, transcribe],
          all_language_tokens: [...languages.values()],
          all_language_codes: [...languages.keys()],
        }),
  };
}
