import { closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { createRequire } from 'node:module';

export type Dtype = 'F32' | 'F16' | 'BF16';
export type Tensors = Record<string, { shape: number[]; values: Float32Array }>;

const END = 300;

function randomTensors(prefix: string, seed: number) {
  const tensors: Tensors = {};
  let state = seed;
  // Multiples of 1/64 are exact in every format, so that all formats must give the same model.
  const random = () => {
    state = (state * 48_271) % 2_147_483_647;
    return ((state % 127) - 63) / 64 || 0;
  };
  const add = (name: string, ...shape: number[]) => {
    const values = Float32Array.from({ length: shape.reduce((a, b) => a * b) }, random);
    tensors[`${prefix}${name}`] = { shape, values };
    return values;
  };
  return { tensors, add };
}

/** A Whisper of a few thousand random weights, with the order of special tokens that real ones have. */
export function randomWhisper(overrides: Record<string, unknown> = {}, seed = 1) {
  const config = {
    model_type: 'whisper',
    ...{ d_model: 16, num_mel_bins: 80, vocab_size: 420, max_target_positions: 48, decoder_start_token_id: END + 1 },
    ...{ encoder_layers: 1, encoder_attention_heads: 4, encoder_ffn_dim: 32 },
    ...{ decoder_layers: 2, decoder_attention_heads: 2, decoder_ffn_dim: 24 },
    // Only text may be written, so that every decode gives some.
    suppress_tokens: Array.from({ length: 120 }, (_, n) => END + n),
    ...overrides,
  };
  const width = config.d_model;
  const { tensors, add } = randomTensors('model.', seed);
  const layer = (name: string, outputs: number, ...inputs: number[]) => {
    add(`${name}.weight`, outputs, ...inputs);
    if (!name.endsWith('k_proj')) add(`${name}.bias`, outputs);
  };

  layer('encoder.conv1', width, config.num_mel_bins, 3);
  layer('encoder.conv2', width, width, 3);
  add('encoder.embed_positions.weight', 1500, width);
  add('decoder.embed_positions.weight', config.max_target_positions, width);
  add('decoder.embed_tokens.weight', config.vocab_size, width);
  for (const side of ['encoder', 'decoder'] as const) {
    layer(`${side}.layer_norm`, width);
    for (let index = 0; index < config[`${side}_layers`]; index++) {
      const name = `${side}.layers.${index}`;
      for (const attention of side === 'encoder' ? ['self_attn'] : ['self_attn', 'encoder_attn']) {
        layer(`${name}.${attention}_layer_norm`, width);
        for (const part of ['q', 'k', 'v', 'out']) layer(`${name}.${attention}.${part}_proj`, width, width);
      }
      layer(`${name}.final_layer_norm`, width);
      layer(`${name}.fc1`, config[`${side}_ffn_dim`], width);
      layer(`${name}.fc2`, width, config[`${side}_ffn_dim`]);
    }
  }
  // U+0120 spells a space, and "Ã©" the two bytes of "é".
  const vocab = Object.fromEntries(Array.from({ length: END }, (_, id) => [`\u0120Ã©${id}`, id]));
  return { config, tensors, vocab };
}

/** `json` has each file's content by its name without the extension. */
export function writeCheckpoint(
  folder: string,
  json: Record<string, unknown>,
  tensors: Tensors,
  { dtype = 'F32', shards = 1 }: { dtype?: Dtype; shards?: number } = {},
) {
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries(json)) writeFileSync(`${folder}/${name}.json`, JSON.stringify(content));
  const fileOf = (n: number) =>
    shards === 1 ? 'model.safetensors' : `model-${(n % shards) + 1}-of-${shards}.safetensors`;
  const weightMap = Object.fromEntries(Object.keys(tensors).map((name, n) => [name, fileOf(n)]));
  for (const file of new Set(Object.values(weightMap))) {
    const own = Object.entries(tensors).filter(([name]) => weightMap[name] === file);
    writeSafetensors(`${folder}/${file}`, own, dtype);
  }
  if (shards > 1) writeFileSync(`${folder}/model.safetensors.index.json`, JSON.stringify({ weight_map: weightMap }));
  return folder;
}

function writeSafetensors(path: string, tensors: [string, Tensors[string]][], dtype: Dtype) {
  const header: Record<string, unknown> = { __metadata__: { format: 'pt' } };
  let offset = 0;
  const blocks = tensors.map(([name, { shape, values }]) => {
    const block = encode(values, dtype);
    header[name] = { dtype, shape, data_offsets: [offset, offset + block.byteLength] };
    offset += block.byteLength;
    return block;
  });
  const text = Buffer.from(JSON.stringify(header));
  const file = openSync(path, 'w');
  for (const part of [BigUint64Array.of(BigInt(text.length)), text, ...blocks]) writeSync(file, part);
  closeSync(file);
}

function encode(values: Float32Array, dtype: Dtype) {
  if (dtype === 'F32') return values;
  const bits = new Uint32Array(values.buffer, values.byteOffset, values.length);
  const halves = new Uint16Array(values.length);
  for (let i = 0; i < bits.length; i++) {
    const exponent = ((bits[i] >>> 23) & 0xff) - 112;
    const magnitude = exponent > 0 ? (exponent << 10) | ((bits[i] >>> 13) & 0x3ff) : Math.abs(values[i]) * 2 ** 24;
    halves[i] = dtype === 'BF16' ? (bits[i] + 0x8000) >>> 16 : ((bits[i] >>> 16) & 0x8000) | magnitude;
  }
  return halves;
}

/** Reads a float32 file whole. */
export function readTensors(path: string): Tensors {
  const file = readFileSync(path);
  const start = 8 + Number(file.readBigUInt64LE());
  const { __metadata__, ...header } = JSON.parse(file.toString('utf8', 8, start));
  return Object.fromEntries(
    Object.entries<{ shape: number[]; data_offsets: number[] }>(header).map(([name, { shape, data_offsets }]) => {
      const [from, to] = data_offsets.map((offset) => file.byteOffset + start + offset);
      return [name, { shape, values: new Float32Array(file.buffer.slice(from, to)) }];
    }),
  );
}

/** What sherpa-onnx itself makes of 16 kHz audio with a converted folder. */
export function transcribe(folder: string, samples: Float32Array, language = '') {
  const { OfflineRecognizer } = createRequire(import.meta.url)('sherpa-onnx-node');
  const [encoder, decoder, joiner] = ['encoder', 'decoder', 'joiner'].map((part) => `${folder}/${part}.onnx`);
  const family = existsSync(joiner)
    ? { transducer: { encoder, decoder, joiner }, modelType: 'nemo_transducer' }
    : { whisper: { encoder, decoder, language, enableTokenTimestamps: 1 } };
  const recognizer = new OfflineRecognizer({
    modelConfig: { ...family, tokens: `${folder}/tokens.txt`, numThreads: 1 },
  });
  const stream = recognizer.createStream();
  stream.acceptWaveform({ samples, sampleRate: 16_000 });
  recognizer.decode(stream);
  return recognizer.getResult(stream) as { text: string; lang: string; tokens: string[]; timestamps: number[] };
}

/** A Parakeet of random weights. Unlike NVIDIA's own, it has every optional bias, 80 mel bins and one LSTM layer. */
export function randomParakeet(encoderOverrides: Record<string, unknown> = {}) {
  const encoder = {
    ...{ hidden_size: 16, intermediate_size: 24, num_hidden_layers: 2, num_attention_heads: 2, num_mel_bins: 80 },
    ...{ conv_kernel_size: 5, subsampling_conv_channels: 8, subsampling_factor: 8 },
    ...encoderOverrides,
  };
  const config = {
    ...{ model_type: 'parakeet_tdt', vocab_size: 21, blank_token_id: 20, durations: [0, 1, 2] },
    ...{ decoder_hidden_size: 12, num_decoder_layers: 1, encoder_config: encoder },
  };
  const { tensors, add } = randomTensors('', 1);
  const layer = (name: string, outputs: number, ...inputs: number[]) => {
    add(`${name}.weight`, outputs, ...inputs);
    add(`${name}.bias`, outputs);
  };

  for (const index of [0, 2, 5]) layer(`encoder.subsampling.layers.${index}`, 8, 1, 3, 3);
  for (const index of [3, 6]) layer(`encoder.subsampling.layers.${index}`, 8, 8, 1, 1);
  layer('encoder.subsampling.linear', 16, 80);
  for (const name of ['encoder.layers.0', 'encoder.layers.1']) {
    for (const part of ['feed_forward1', 'self_att', 'conv', 'feed_forward2', 'out']) layer(`${name}.norm_${part}`, 16);
    for (const n of [1, 2]) {
      layer(`${name}.feed_forward${n}.linear1`, 24, 16);
      layer(`${name}.feed_forward${n}.linear2`, 16, 24);
    }
    for (const part of ['q', 'k', 'v', 'o', 'relative_k']) layer(`${name}.self_attn.${part}_proj`, 16, 16);
    for (const part of ['u', 'v']) add(`${name}.self_attn.bias_${part}`, 2, 8);
    layer(`${name}.conv.pointwise_conv1`, 32, 16, 1);
    layer(`${name}.conv.depthwise_conv`, 16, 1, 5);
    layer(`${name}.conv.pointwise_conv2`, 16, 16, 1);
    layer(`${name}.conv.norm`, 16);
    add(`${name}.conv.norm.running_mean`, 16);
    add(`${name}.conv.norm.running_var`, 16).fill(1);
  }
  layer('encoder_projector', 12, 16);
  add('decoder.embedding.weight', 21, 12);
  for (const part of ['ih', 'hh']) {
    add(`decoder.lstm.weight_${part}_l0`, 48, 12);
    add(`decoder.lstm.bias_${part}_l0`, 48);
  }
  layer('decoder.decoder_projector', 12, 12);
  layer('joint.head', 24, 12);
  const vocab = Object.fromEntries(Array.from({ length: 20 }, (_, id) => [`▁é${id}`, id]));
  return { config, tensors, tokenizer: { model: { vocab } } };
}
