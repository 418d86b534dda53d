import type { WhisperModel } from '../../models/model.js';
import type { RecognizerOptions } from '../runtime.js';
import { withoutLoops } from './loops.js';
import { secondsOf, type Transcript, type UtteranceRecognizer } from './recognizer.js';
import { graphFailed, loadOffline } from './sherpa.js';
import { tokensOf } from './tokens.js';

export function loadWhisper(options: RecognizerOptions<WhisperModel>): UtteranceRecognizer {
  const { files, timed } = options.model;
  const decode = loadOffline(options, (settings) => ({
    whisper: { ...files, enableTokenTimestamps: Number(timed), ...settings },
  }));
  return {
    transcribe(audio, { language = '', translate }): Transcript {
      const settings = { language, task: translate ? 'translate' : 'transcribe', tailPaddings: 1000 };
      const result = decode(audio, { settings, streamOptions: { max_tokens_per_second: '20' } });
      if (!result.lang && result.tokens.length === 0) throw graphFailed();
      return { tokens: withoutLoops(tokensOf(result), secondsOf(audio)), language: result.lang || 'en' };
    },
  };
}
