import { fileURLToPath } from 'node:url';

export interface Repository {
  /** `OWNER/NAME`, on the hub. */
  readonly repository: string;
  readonly revision: string;
}

export interface ModelFile {
  readonly name: string;
  /** These are absent where the hub or the catalogue does not give them. */
  readonly bytes?: number;
  readonly sha256?: string;
  /** The id of a Git blob, which is the hub's checksum for a file outside LFS. */
  readonly gitId?: string;
}

/** Where a file has no published checksum, the pinned revision still fixes its content. */
export interface CatalogueModel extends Repository {
  readonly name: string;
  readonly about: string;
  readonly licence: string;
  /** Two kinds write no words: `voice` detects speech, and `speaker` turns a voice into a vector. */
  readonly kind: 'streaming' | 'offline' | 'voice' | 'speaker';
  /** Only for a streaming model. */
  readonly chunkMs?: number;
  /** An engine's default limit on streams. A converted model has its own in its model.json. */
  readonly streamLimit?: number;
  /** Set when the files are a checkpoint, which is converted after the download. It is roughly the result's size. */
  readonly convertedBytes?: number;
  readonly files: readonly ModelFile[];
}

export const DEFAULT_MODEL = 'parakeet';

const file = (name: string, bytes: number, sha256: string): ModelFile => ({ name, bytes, sha256 });

export const CATALOGUE: readonly CatalogueModel[] = [
  {
    name: 'parakeet',
    about: '25 European languages, for calls and files; needs 1 GB of memory (the default)',
    licence: 'CC BY 4.0, by NVIDIA',
    kind: 'offline',
    convertedBytes: 700e6,
    repository: 'nvidia/parakeet-tdt-0.6b-v3',
    revision: '541d1f99c6b0c3cd0b11a95167540bb8edefd82b',
    files: [
      file('config.json', 1_153, 'e747b85e1bdfd300c8b8ac63bac8dd5221f8fe9bc275b48d06c735fcd6971b6e'),
      file('README.md', 42_888, '7a4306a43f395e3a716e77f1d81c03db18a0a355d7b566bb1d6307213ba0302b'),
      file('tokenizer.json', 1_159_960, 'bd321b096832a3f270bd3b2a88823957920f1a5c5ada71114a26ea729d0cbe91'),
      file('model.safetensors', 2_508_311_120, '3a2026366188c8c68598edbbff92f8d11590a08e0ae2e6775544e7b07d6a5e11'),
    ],
  },
  {
    name: 'kroko-en',
    about: 'Everyday English at a low cost',
    licence: 'CC BY-SA, by Banafo',
    kind: 'streaming',
    chunkMs: 1280,
    streamLimit: 32,
    repository: 'csukuangfj/sherpa-onnx-streaming-zipformer-en-kroko-2025-08-06',
    revision: '572aaf4e2e0c603c3fc2a574d096e755a178faa1',
    files: [
      file('encoder.onnx', 70_092_599, 'd4881c57449d581e0770fd53fa66c2fdc6cd167d92ece7c715e603defc96d9d4'),
      file('decoder.onnx', 617_488, '455ba38466fce8d5a57e7db68a323b684079ca4d9e1dd93a740d9b2429aae3b1'),
      file('joiner.onnx', 336_817, 'd406f616736350e2a7df3e39398b78eb2fc1a2ca6973a19d3853fa3227e25b52'),
      file('tokens.txt', 6_310, '396dbeb5f4858875690716084f54e90d339679d0ba3e6b5b584f3d7589254d2d'),
    ],
  },
  {
    name: 'zipformer-en',
    about: 'English read speech, with quick interims',
    licence: 'Apache-2.0',
    kind: 'streaming',
    chunkMs: 320,
    streamLimit: 16,
    repository: 'csukuangfj/sherpa-onnx-streaming-zipformer-en-2023-06-26',
    revision: '672fbf1b30579d6585301139bb363f42a0ad4a24',
    files: [
      file(
        'encoder-epoch-99-avg-1-chunk-16-left-128.int8.onnx',
        71_083_163,
        '563fde436d16cf7607cf408cd6b30909819d03162652ef389c2450ced3f45ac1',
      ),
      file(
        'decoder-epoch-99-avg-1-chunk-16-left-128.onnx',
        2_092_621,
        '7bf787f90b194b307e5a4ad6a34fadb4e748304c35f78a8d66358a05b13ee6ef',
      ),
      file(
        'joiner-epoch-99-avg-1-chunk-16-left-128.int8.onnx',
        259_335,
        'd944208d660d67c8d72cd2acaeac971fa5ceb8c80e76c1968148846fedd6e297',
      ),
      file('tokens.txt', 5_048, '49e3c2646595fd907228b3c6787069658f67b17377c60aeb8619c4551b2316fb'),
    ],
  },
  {
    name: 'nemotron-en',
    about: 'English, most accurate; needs about 1 GB of memory',
    licence: 'NVIDIA Open Model License',
    kind: 'streaming',
    chunkMs: 560,
    streamLimit: 2,
    repository: 'csukuangfj2/sherpa-onnx-nemotron-speech-streaming-en-0.6b-560ms-int8-2026-04-25',
    revision: '52056fdc070914a48dcd68b31b44d6a6f5b85902',
    files: [
      file('encoder.int8.onnx', 652_916_849, '7d932213491ad355c6e5576705dc3494731a52af87d7a1b954559340147909d8'),
      file('decoder.int8.onnx', 7_257_753, '0be9702c2f427a2b6bb241d298e0d3836a558de1f5b9fd3018f1cce6e2b3fa98'),
      file('joiner.int8.onnx', 1_735_862, 'a35eac38a22ebceb04d230ed7afe0d68f446ba6914a036b97f14fece95967e23'),
      file('tokens.txt', 8_952, 'dc0b4584ab2e4ddbf888425c076c61b736e7356a015250db7d307e6f1a8188ff'),
    ],
  },
  {
    name: 'nemotron-multilingual',
    about: 'Many languages, chosen for each stream or detected',
    licence: 'OpenMDW-1.1',
    kind: 'streaming',
    chunkMs: 560,
    streamLimit: 2,
    repository: 'csukuangfj2/sherpa-onnx-nemotron-3.5-asr-streaming-0.6b-560ms-int8-2026-06-11',
    revision: 'ab43d895f5985b1bbab8b6eac8607fcdc05343f3',
    files: [
      file('encoder.int8.onnx', 657_601_403, '012e9321373af99021415e0b0eb3ec827b4be3153be6f30d9b448fe65e896e68'),
      file('decoder.int8.onnx', 14_978_075, '19f9c98fc6d0a2c33a65a43b36fdb2e914c26c0aa9764be3aebc502a1e982fb0'),
      file('joiner.int8.onnx', 9_504_438, '4101c7c679a0bc30483794b27a059e34e79232aa2068d78d51231a22c8b0d7ce'),
      file('tokens.txt', 131_440, '729cc103155bafa785f9cd45746cd41cabe97eab7182fc04d594129587958f8a'),
    ],
  },
  {
    name: 'seda-tr',
    about: 'Turkish',
    licence: 'Apache-2.0',
    kind: 'streaming',
    chunkMs: 640,
    streamLimit: 16,
    repository: 'atasoglu/seda-v0.1',
    revision: 'b5cf32ae4936968b284df3f1c4c79714af71e1fe',
    files: [
      file('encoder.int8.onnx', 70_487_305, '2596861911cec5ca1de31adc12a7fc983d05395434f92239f4e007eeae3a5dcc'),
      file('decoder.onnx', 2_093_081, 'dc28b7ae3f5e67c0daa2d51886dae2ac8287a25333f46a363f3684b3cd1220c9'),
      file('joiner.int8.onnx', 259_417, 'b4d1cff7c410d14c85c143885954be09a6a4a076cd35d22aeba58655665582bb'),
      { name: 'tokens.txt' },
    ],
  },
  {
    name: 'whisper-tiny',
    about: '99 languages, at the lowest cost',
    licence: 'Apache-2.0',
    kind: 'offline',
    convertedBytes: 45e6,
    repository: 'openai/whisper-tiny',
    revision: '169d4a4341b33bc18d8881c4b69c2e104e1cc0af',
    files: [
      file('model.safetensors', 151_061_672, '7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395'),
      file('config.json', 1_983, 'ffdccec4f3211f4c63310f2b7098f309fe70f3952cedc5e4d11e43f5b2379b98'),
      file('generation_config.json', 3_747, 'a5d5325911f16e74001a72fa13d6e208eee51548f994646de1f4b4cc8b35b512'),
      file('vocab.json', 835_550, '8f680bba319e01a653d2e8a5dbc17a9157179e0576e6ce74ce0c06356c6e24f9'),
    ],
  },
  {
    name: 'whisper-base',
    about: '99 languages, for files and a few calls',
    licence: 'Apache-2.0',
    kind: 'offline',
    convertedBytes: 80e6,
    repository: 'openai/whisper-base',
    revision: 'e37978b90ca9030d5170a5c07aadb050351a65bb',
    files: [
      file('model.safetensors', 290_403_936, '07cadb9f25677c8d50df603e66a98fbd842cce45047139baeb16e6219a1e807b'),
      file('config.json', 1_983, 'a153c53883a6799b6f056b4a8d1a515c9926d03994682ba88a7616618d7da0c1'),
      file('generation_config.json', 3_807, '444b3f636d2fff89dd9ecf549e2a085b61f7ff0fa0246d4628bac6a3b8cc9ba4'),
      file('vocab.json', 835_550, '8f680bba319e01a653d2e8a5dbc17a9157179e0576e6ce74ce0c06356c6e24f9'),
    ],
  },
  {
    name: 'whisper-base.en',
    about: 'English only, at the cost of whisper-base',
    licence: 'Apache-2.0',
    kind: 'offline',
    convertedBytes: 80e6,
    repository: 'openai/whisper-base.en',
    revision: '911407f4214e0e1d82085af863093ec0b66f9cd6',
    files: [
      file('model.safetensors', 290_401_888, 'd4dd5542fd6a1d35639e21384238f3bfe6c557c849d392b5905d33ee29e71db5'),
      file('config.json', 1_937, '160c1df40a60d4ef5a6014d536fd845c33aabfd1f318458ac7f87cfe91ebbe76'),
      file('generation_config.json', 1_531, 'c5750f05d94777579e00ce26ef65e5d87c108439f90e3ac519df2587b9d5d41f'),
      file('vocab.json', 798_156, '3ba3c3109ff33976c4bd966589c11ee14fcaa1f4c9e5e154c2ed7f99d80709e7'),
    ],
  },
  {
    name: 'whisper-small',
    about: '99 languages, more accurate; for files',
    licence: 'Apache-2.0',
    kind: 'offline',
    convertedBytes: 255e6,
    repository: 'openai/whisper-small',
    revision: '973afd24965f72e36ca33b3055d56a652f456b4d',
    files: [
      file('model.safetensors', 966_995_080, '1d7734884874f1a1513ed9aa760a4f8e97aaa02fd6d93a3a85d27b2ae9ca596b'),
      file('config.json', 1_967, 'e6a2b489da1b5aed65a8eb8d1e7466fa867ad5643a8bc138ba708bd56b2875c4'),
      file('generation_config.json', 3_868, '71565b8ef50d0bf7a1193ed4bbed195b94e70c18894d81bba2f1233dcec3ab53'),
      file('vocab.json', 835_550, '8f680bba319e01a653d2e8a5dbc17a9157179e0576e6ce74ce0c06356c6e24f9'),
    ],
  },
  {
    name: 'silero-vad',
    about: 'Telling speech from noise, as session.voiceModel',
    licence: 'MIT',
    kind: 'voice',
    repository: 'istupakov/silero-vad-onnx',
    revision: 'b3e3ee3cce4c11ceb63b1a0b229d916069c1ddf6',
    files: [file('silero_vad.onnx', 2_327_524, '1a153a22f4509e292a94e67d6f9b85e8deb25b4988682b7e174c65279d8788e3')],
  },
  {
    name: 'campplus',
    about: 'Telling speakers apart, as --speaker-model',
    licence: 'Apache-2.0, by 3D-Speaker',
    kind: 'speaker',
    repository: 'csukuangfj/speaker-embedding-models',
    revision: '0743f301363dec56491a490f6d6cbc9d67f9a3bf',
    files: [
      file(
        '3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx',
        28_281_164,
        'aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2',
      ),
    ],
  },
];

export const writesWords = ({ kind }: CatalogueModel): boolean => kind === 'streaming' || kind === 'offline';

export const findModel = (name: string): CatalogueModel | undefined => CATALOGUE.find((model) => model.name === name);

/** By the name of a model's folder, which is its name in the catalogue wherever it was copied to. */
export const streamLimitOf = (name: string): number | undefined => findModel(name)?.streamLimit;

export const bytesOf = (files: readonly ModelFile[]): number => files.reduce((sum, file) => sum + (file.bytes ?? 0), 0);

export const megabytes = (bytes: number): number => Math.round(bytes / 1e6);

/** The small model that ships in the package, for tests and for a first run with no network. */
export const CALLSIGN = {
  name: 'callsign',
  folder: fileURLToPath(new URL('../../models/callsign', import.meta.url)),
  words: [
    'zero one two three four five six seven eight nine',
    'alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike',
    'november oscar papa quebec romeo sierra tango uniform victor whiskey xray yankee zulu',
    'hello yes stop please thanks goodbye',
  ].flatMap((line) => line.split(' ')),
} as const;
