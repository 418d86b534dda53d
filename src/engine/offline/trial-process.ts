// Run by `tryModel`: loads an offline model and decodes a second of silence.
import { SAMPLE_RATE } from '../timing.js';
import { loadUtteranceRecognizer } from './families.js';

const recognizer = loadUtteranceRecognizer(JSON.parse(process.argv[2] ?? ''));
await recognizer.transcribe({ samples: new Float32Array(SAMPLE_RATE), sampleRate: SAMPLE_RATE }, {});
