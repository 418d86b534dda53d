// Silero's file, which .ci/install takes from its makers' package, and the sounds that it is tried on.
import { existsSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { PROMPT_TEXTS } from './prompts.js';

const MUSIC = '/usr/share/asterisk/moh';

export const SILERO = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'belay-ci', 'silero_vad.onnx');

/** Asterisk's five pieces of hold music. */
export const musicFiles = (): string[] => readdirSync(MUSIC).map((name) => join(MUSIC, name));

/** A full run fails without them, and any other skips. */
export const lacksSilero = !process.env.BELAY_TEST_STRICT && ![SILERO, MUSIC, PROMPT_TEXTS].every(existsSync);
