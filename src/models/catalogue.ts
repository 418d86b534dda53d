export interface CatalogueFile {
  readonly name: string;
  /** Both are absent where no checksum has been published. The pinned revision still fixes the content. */
  readonly bytes?: number;
  readonly sha256?: string;
}

export interface CatalogueModel {
  readonly name: string;
  readonly about: string;
  readonly licence: string;
  readonly chunkMs: number;
  /** On Hugging Face. */
  readonly repository: string;
  readonly revision: string;
  readonly files: readonly CatalogueFile[];
}

export const DEFAULT_MODEL = 'kroko-en';

export const CATALOGUE: readonly CatalogueModel[] = [
  {
    name: 'kroko-en',
    about: 'Everyday English at a low cost (the default)',
    licence: 'CC BY-SA, by Banafo',
    chunkMs: 1280,
    repository: 'csukuangfj/sherpa-onnx-streaming-zipformer-en-kroko-2025-08-06',
    revision: '572aaf4e2e0c603c3fc2a574d096e755a178faa1',
    files: [
      {
        name: 'encoder.onnx',
        bytes: 70_092_599,
        sha256: 'd4881c57449d581e0770fd53fa66c2fdc6cd167d92ece7c715e603defc96d9d4',
      },
      {
        name: 'decoder.onnx',
        bytes: 617_488,
        sha256: '455ba38466fce8d5a57e7db68a323b684079ca4d9e1dd93a740d9b2429aae3b1',
      },
      {
        name: 'joiner.onnx',
        bytes: 336_817,
        sha256: 'd406f616736350e2a7df3e39398b78eb2fc1a2ca6973a19d3853fa3227e25b52',
      },
      { name: 'tokens.txt', bytes: 6_310, sha256: '396dbeb5f4858875690716084f54e90d339679d0ba3e6b5b584f3d7589254d2d' },
    ],
  },
  {
    name: 'zipformer-en',
    about: 'English read speech, with quick interims',
    licence: 'Apache-2.0',
    chunkMs: 320,
    repository: 'csukuangfj/sherpa-onnx-streaming-zipformer-en-2023-06-26',
    revision: '672fbf1b30579d6585301139bb363f42a0ad4a24',
    files: [
      {
        name: 'encoder-epoch-99-avg-1-chunk-16-left-128.int8.onnx',
        bytes: 71_083_163,
        sha256: '563fde436d16cf7607cf408cd6b30909819d03162652ef389c2450ced3f45ac1',
      },
      {
        name: 'decoder-epoch-99-avg-1-chunk-16-left-128.onnx',
        bytes: 2_092_621,
        sha256: '7bf787f90b194b307e5a4ad6a34fadb4e748304c35f78a8d66358a05b13ee6ef',
      },
      {
        name: 'joiner-epoch-99-avg-1-chunk-16-left-128.int8.onnx',
        bytes: 259_335,
        sha256: 'd944208d660d67c8d72cd2acaeac971fa5ceb8c80e76c1968148846fedd6e297',
      },
      { name: 'tokens.txt', bytes: 5_048, sha256: '49e3c2646595fd907228b3c6787069658f67b17377c60aeb8619c4551b2316fb' },
    ],
  },
  {
    name: 'nemotron-en',
    about: 'English, most accurate; needs about 1 GB of memory',
    licence: 'NVIDIA Open Model License',
    chunkMs: 560,
    repository: 'csukuangfj2/sherpa-onnx-nemotron-speech-streaming-en-0.6b-560ms-int8-2026-04-25',
    revision: '52056fdc070914a48dcd68b31b44d6a6f5b85902',
    files: [
      {
        name: 'encoder.int8.onnx',
        bytes: 652_916_849,
        sha256: '7d932213491ad355c6e5576705dc3494731a52af87d7a1b954559340147909d8',
      },
      {
        name: 'decoder.int8.onnx',
        bytes: 7_257_753,
        sha256: '0be9702c2f427a2b6bb241d298e0d3836a558de1f5b9fd3018f1cce6e2b3fa98',
      },
      {
        name: 'joiner.int8.onnx',
        bytes: 1_735_862,
        sha256: 'a35eac38a22ebceb04d230ed7afe0d68f446ba6914a036b97f14fece95967e23',
      },
      { name: 'tokens.txt', bytes: 8_952, sha256: 'dc0b4584ab2e4ddbf888425c076c61b736e7356a015250db7d307e6f1a8188ff' },
    ],
  },
  {
    name: 'nemotron-multilingual',
    about: 'Many languages, chosen for each stream or detected',
    licence: 'OpenMDW-1.1',
    chunkMs: 560,
    repository: 'csukuangfj2/sherpa-onnx-nemotron-3.5-asr-streaming-0.6b-560ms-int8-2026-06-11',
    revision: 'ab43d895f5985b1bbab8b6eac8607fcdc05343f3',
    files: [
      {
        name: 'encoder.int8.onnx',
        bytes: 657_601_403,
        sha256: '012e9321373af99021415e0b0eb3ec827b4be3153be6f30d9b448fe65e896e68',
      },
      {
        name: 'decoder.int8.onnx',
        bytes: 14_978_075,
        sha256: '19f9c98fc6d0a2c33a65a43b36fdb2e914c26c0aa9764be3aebc502a1e982fb0',
      },
      {
        name: 'joiner.int8.onnx',
        bytes: 9_504_438,
        sha256: '4101c7c679a0bc30483794b27a059e34e79232aa2068d78d51231a22c8b0d7ce',
      },
      {
        name: 'tokens.txt',
        bytes: 131_440,
        sha256: '729cc103155bafa785f9cd45746cd41cabe97eab7182fc04d594129587958f8a',
      },
    ],
  },
  {
    name: 'seda-tr',
    about: 'Turkish',
    licence: 'Apache-2.0',
    chunkMs: 640,
    repository: 'atasoglu/seda-v0.1',
    revision: 'b5cf32ae4936968b284df3f1c4c79714af71e1fe',
    files: [
      {
        name: 'encoder.int8.onnx',
        bytes: 70_487_305,
        sha256: '2596861911cec5ca1de31adc12a7fc983d05395434f92239f4e007eeae3a5dcc',
      },
      {
        name: 'decoder.onnx',
        bytes: 2_093_081,
        sha256: 'dc28b7ae3f5e67c0daa2d51886dae2ac8287a25333f46a363f3684b3cd1220c9',
      },
      {
        name: 'joiner.int8.onnx',
        bytes: 259_417,
        sha256: 'b4d1cff7c410d14c85c143885954be09a6a4a076cd35d22aeba58655665582bb',
      },
      { name: 'tokens.txt' },
    ],
  },
];

export const bytesOf = (model: CatalogueModel): number => model.files.reduce((sum, file) => sum + (file.bytes ?? 0), 0);
