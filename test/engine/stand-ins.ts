// Folders with the file names, inputs, outputs and metadata of published models, and graphs that only look up tables.
// They show that sherpa-onnx loads and runs what the engine gives it, and say nothing of a real model's accuracy.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { onTestFinished } from 'vitest';
import { BOOL, FLOAT, type Graph, INT32, INT64, onnx } from './tiny-onnx.js';

type Files = Record<string, string | Uint8Array>;

export function folderOf(files: Files, finished = onTestFinished) {
  const folder = mkdtempSync(`${tmpdir()}/belay-stand-in-`);
  finished(() => rmSync(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) writeFileSync(`${folder}/${name}`, content);
  return folder;
}

const tokensFile = (tokens: string[]) => tokens.map((token, id) => `${token} ${id}\n`).join('');
/** Logits that choose these ids, each of `size`. */
const choosing = (ids: number[], size: number, strength = 20) =>
  ids.flatMap((id) => Array.from({ length: size }, (_, each) => (each === id ? strength : 0)));

/** A NeMo decoder whose output is the last token. */
const lastToken = onnx({
  inputs: [
    ['targets', INT32, [-1, -1]],
    ['length', INT32, [-1]],
    ['s0', FLOAT, [1, -1, 1]],
    ['s1', FLOAT, [1, -1, 1]],
  ],
  outputs: [
    ['last', FLOAT, [-1, 1, 1]],
    ['l', INT32, [-1]],
    ['t0', FLOAT, [1, -1, 1]],
    ['t1', FLOAT, [1, -1, 1]],
  ],
  nodes: [
    ['id', 'Cast', ['targets'], { to: FLOAT }],
    ['last', 'Unsqueeze', ['id', 'axis']],
    ['l', 'Identity', ['length']],
    ['t0', 'Identity', ['s0']],
    ['t1', 'Identity', ['s1']],
  ],
  constants: { axis: [INT64, [1], [2]] },
});

/** A NeMo joiner. `logits[e][t]` is for the encoder's output `e` after the token `t`. */
function joiner(logits: number[][][]) {
  const [tokens, size] = [logits[0]?.length ?? 0, logits[0]?.[0]?.length ?? 0];
  return onnx({
    inputs: [
      ['e', FLOAT, [-1, 1, 1]],
      ['t', FLOAT, [-1, 1, 1]],
    ],
    outputs: [['logits', FLOAT, [-1, 1, 1, size]]],
    nodes: [
      ['first', 'Mul', ['e', 'tokens']],
      ['sum', 'Add', ['first', 't']],
      ['row', 'Cast', ['sum'], { to: INT64 }],
      ['logits', 'Gather', ['table', 'row']],
    ],
    constants: { tokens: [FLOAT, [], [tokens]], table: [FLOAT, [logits.length * tokens, size], logits.flat(2)] },
  });
}

const NEMO = { pred_rnn_layers: 1, pred_hidden: 1, normalize_type: '', feat_dim: 128 };

/** Writes "Hello." for each sound, and is nearly as ready to write "Yellow.". With `hangs`, over 5 s never end. */
export function parakeet({ hangs = false } = {}): Files {
  const [HELLO, YELLOW, STOP, BLANK] = [0, 1, 2, 3];
  // A TDT joiner's last logits choose how many frames to move on.
  const row = (id: number) => [...choosing([id], 4), ...choosing([1], 2)];
  const word = row(HELLO).with(YELLOW, 19.5);
  const spin: Graph = {
    inputs: [
      ['i', INT64, []],
      ['on', BOOL, []],
      ['carried', FLOAT, [-1, 1, -1]],
    ],
    outputs: [
      ['still', BOOL, []],
      ['kept', FLOAT, [-1, 1, -1]],
    ],
    nodes: [
      ['still', 'Identity', ['on']],
      ['kept', 'Identity', ['carried']],
    ],
  };
  const encoder: Graph = {
    inputs: [
      ['audio_signal', FLOAT, [-1, 128, -1]],
      ['length', INT64, [-1]],
    ],
    outputs: [
      ['outputs', FLOAT, [-1, 1, -1]],
      ['encoded_lengths', INT64, [-1]],
    ],
    nodes: [
      ['peak', 'ReduceMax', ['audio_signal'], { axes: [1] }],
      ['above', 'Greater', ['peak', 'threshold']],
      ['loud', 'Cast', ['above'], { to: FLOAT }],
      ['frames', 'ReduceMax', ['length'], { keepdims: 0 }],
      ['long', 'Greater', ['frames', 'most']],
      ['count', 'Cast', ['long'], { to: INT64 }],
      ['turns', 'Mul', ['count', 'many']],
      ['outputs', 'Loop', ['turns', '', 'loud'], { body: spin }],
      ['encoded_lengths', 'Identity', ['length']],
    ],
    constants: { threshold: [FLOAT, [], [-8]], most: [INT64, [], [500]], many: [INT64, [], [hangs ? 1e15 : 0]] },
  };
  const metadata = { ...NEMO, model_type: 'EncDecRNNTBPEModel', vocab_size: 3, subsampling_factor: 1, url: 'tdt' };
  return {
    'encoder.int8.onnx': onnx(encoder, metadata),
    'decoder.int8.onnx': lastToken,
    'joiner.int8.onnx': joiner([[STOP, STOP, BLANK, BLANK].map(row), [row(BLANK), row(BLANK), word, word]]),
    'tokens.txt': tokensFile(['▁Hello', '▁Yellow', '.', '<blk>']),
  };
}

const PROMPTS = ['auto', 'en-US', 'en-GB', 'de-DE'];

/** A Nemotron with one output for each chunk, which `hearing` makes. After the token `t`, output `e` writes `next[e][t]`. */
function streamingNemo(tokens: string[], hearing: Pick<Graph, 'nodes' | 'constants'>, next: number[][]): Files {
  const caches: Graph['inputs'] = [
    ['channel', FLOAT, [-1, 1, 1, 1]],
    ['time', FLOAT, [-1, 1, 1, 1]],
    ['used', INT64, [-1]],
  ];
  const encoder: Graph = {
    inputs: [['audio_signal', FLOAT, [-1, 128, -1]], ['length', INT64, [-1]], ...caches, ['prompt_index', INT64, [-1]]],
    outputs: [
      ['outputs', FLOAT, [-1, 1, 1]],
      ['encoded_lengths', INT64, [-1]],
      ...caches.map(([name, ...rest]): Graph['outputs'][0] => [`${name}_next`, ...rest]),
    ],
    nodes: [
      ...hearing.nodes,
      ['encoded_lengths', 'Identity', ['length']],
      ...caches.map(([name]): Graph['nodes'][0] => [`${name}_next`, 'Identity', [name]]),
    ],
    constants: hearing.constants,
  };
  const cacheSizes = ['channel', 'time'].flatMap((name) => [1, 2, 3].map((n) => [`cache_last_${name}_dim${n}`, 1]));
  const metadata = {
    ...NEMO,
    ...Object.fromEntries(cacheSizes),
    model_type: 'EncDecRNNTBPEModelWithPrompt',
    vocab_size: tokens.length,
    window_size: 65,
    chunk_shift: 56,
    subsampling_factor: 8,
    prompt_dictionary: JSON.stringify(Object.fromEntries(PROMPTS.map((tag, id) => [tag, id]))),
    auto_prompt_id: 0,
  };
  return {
    'encoder.int8.onnx': onnx(encoder, metadata),
    'decoder.int8.onnx': lastToken,
    'joiner.int8.onnx': joiner(next.map((row) => row.map((id) => choosing([id], tokens.length + 1)))),
    'tokens.txt': tokensFile([...tokens, '<blk>']),
  };
}

/** A streaming model that writes the name of the language that it was told, once. */
export function nemotron(): Files {
  const blank = PROMPTS.length;
  const nodes: Graph['nodes'] = [
    ['prompt', 'Cast', ['prompt_index'], { to: FLOAT }],
    ['outputs', 'Unsqueeze', ['prompt', 'axes']],
  ];
  return streamingNemo(
    PROMPTS.map((tag) => `▁${tag}`),
    { nodes, constants: { axes: [INT64, [2], [1, 2]] } },
    PROMPTS.map((_, prompt) => [...PROMPTS.map(() => blank), prompt]),
  );
}

/** A streaming model that writes "Hello" for each sound, and its "?" only when the next sound starts. */
export function lateQuestions(): Files {
  // The space is how it remembers that there has been a pause.
  const [WORD, QUESTION, SPACE, BLANK] = [0, 1, 2, 3];
  const nodes: Graph['nodes'] = [
    ['peak', 'ReduceMax', ['audio_signal'], { axes: [1, 2] }],
    ['loud', 'Greater', ['peak', 'threshold']],
    ['outputs', 'Cast', ['loud'], { to: FLOAT }],
  ];
  return streamingNemo(['▁Hello', '?', '▁'], { nodes, constants: { threshold: [FLOAT, [], [-8]] } }, [
    [SPACE, BLANK, BLANK, BLANK],
    [BLANK, WORD, QUESTION, WORD],
  ]);
}

/** An English-only Whisper that writes these tokens for any audio. Its graph throws past `maxFrames`, padding included. */
export function whisper(script: (string | Buffer)[], maxFrames = 3000): Files {
  const [eot, size] = [script.length, script.length + 8];
  // The decoder is called at offset 0 with two tokens, and then at 2, 3 and so on.
  const byOffset = [0, eot, ...script.map((_, id) => id + 1)];
  const cache = (name: string): Graph['inputs'][0] => [name, FLOAT, [-1, -1, -1, -1]];
  const encoder: Graph = {
    inputs: [['mel', FLOAT, [-1, 80, -1]]],
    outputs: [cache('cross_k'), cache('cross_v')],
    nodes: [
      ['shape', 'Shape', ['mel']],
      ['frames', 'Gather', ['shape', 'axis']],
      ['cross_k', 'Gather', ['positions', 'frames']],
      ['cross_v', 'Identity', ['cross_k']],
    ],
    constants: { axis: [INT64, [1], [2]], positions: [FLOAT, [maxFrames + 1, 1, 1, 1], Array(maxFrames + 1).fill(0)] },
  };
  const decoder: Graph = {
    inputs: [['tokens', INT64, [-1, -1]], ...['k', 'v', 'cross_k', 'cross_v'].map(cache), ['offset', INT64, [1]]],
    outputs: [['logits', FLOAT, [1, 1, size]], cache('next_k'), cache('next_v')],
    nodes: [
      ['logits', 'Gather', ['table', 'offset']],
      ['next_k', 'Identity', ['k']],
      ['next_v', 'Identity', ['v']],
    ],
    constants: { table: [FLOAT, [byOffset.length, 1, size], choosing(byOffset, size)] },
  };
  const special = ['eot', 'sot', 'translate', 'transcribe', 'no_speech', 'no_timestamps', 'blank_id'];
  const metadata = {
    ...Object.fromEntries(special.map((name, i) => [name, eot + i])),
    ...{ model_type: 'whisper-base.en', is_multilingual: 0, sot_sequence: eot + 1 },
    ...{ n_mels: 80, n_text_layer: 1, n_text_ctx: 448, n_text_state: 1, n_vocab: size },
  };
  return {
    'base.en-encoder.int8.onnx': onnx(encoder, metadata),
    'base.en-decoder.int8.onnx': onnx(decoder),
    'base.en-encoder.onnx': 'not chosen',
    'base.en-decoder.onnx': 'not chosen',
    'base.en-tokens.txt': tokensFile(script.map((token) => Buffer.from(token).toString('base64'))),
  };
}

/** Writes "Good night." */
export function moonshine(): Files {
  const features = (name: string): Graph['inputs'][0] => [name, FLOAT, [1, -1, 1]];
  const decoder = (...states: Graph['inputs']) =>
    onnx({
      inputs: [['token', INT32, [1, 1]], features('encoded'), ['position', INT32, [1]], ...states],
      outputs: [
        ['logits', FLOAT, [1, 1, 6]],
        ['next', INT32, [1]],
      ],
      nodes: [
        ['logits', 'Gather', ['table', 'token']],
        ['next', 'Identity', ['position']],
      ],
      constants: { table: [FLOAT, [6, 6], choosing([2, 3, 2, 4, 5, 2], 6)] },
    });
  return {
    'preprocess.onnx': onnx({
      inputs: [['audio', FLOAT, [1, -1]]],
      outputs: [features('features')],
      nodes: [['features', 'Unsqueeze', ['audio', 'axis']]],
      constants: { axis: [INT64, [1], [2]] },
    }),
    'encode.int8.onnx': onnx({
      inputs: [features('features'), ['length', INT32, [1]]],
      outputs: [features('encoded')],
      nodes: [['encoded', 'Identity', ['features']]],
    }),
    'uncached_decode.int8.onnx': decoder(),
    'cached_decode.int8.onnx': decoder(['state', INT32, [1]]),
    'tokens.txt': tokensFile(['<unk>', '<s>', '</s>', '▁Good', '▁night', '.']),
  };
}

/** Writes "你好" in Chinese. */
export function senseVoice(): Files {
  const tokens = ['<unk>', '<|zh|>', '<|NEUTRAL|>', '<|Speech|>', '<|withitn|>', '你', '好'];
  const frames = [1, 2, 3, 4, 0, 5, 6, ...Array(600).fill(0)];
  const model: Graph = {
    inputs: [
      ['x', FLOAT, [-1, -1, 560]],
      ['x_length', INT32, [-1]],
      ['language', INT32, [-1]],
      ['norm', INT32, [-1]],
    ],
    outputs: [['logits', FLOAT, [1, -1, tokens.length]]],
    nodes: [
      ['length', 'Cast', ['x_length'], { to: INT64 }],
      ['end', 'Add', ['length', 'prefix']],
      ['logits', 'Slice', ['table', 'start', 'end', 'axis']],
    ],
    constants: {
      table: [FLOAT, [1, frames.length, tokens.length], choosing(frames, tokens.length)],
      prefix: [INT64, [1], [4]],
      start: [INT64, [1], [0]],
      axis: [INT64, [1], [1]],
    },
  };
  const metadata = {
    ...Object.fromEntries(['auto', 'zh', 'en', 'ja', 'ko', 'yue'].map((code, id) => [`lang_${code}`, id])),
    ...{ model_type: 'sense_voice_ctc', vocab_size: tokens.length, with_itn: 14, without_itn: 15 },
    ...{ lfr_window_size: 7, lfr_window_shift: 6, normalize_samples: 0 },
    ...{ neg_mean: Array(560).fill(0), inv_stddev: Array(560).fill(1) },
  };
  return { 'model.int8.onnx': onnx(model, metadata), 'tokens.txt': tokensFile(tokens) };
}
