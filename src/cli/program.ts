import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { registerAdmin } from './admin/commands.js';
import { registerDev } from './dev.js';
import { registerDoctor } from './doctor.js';
import { registerEngine } from './engine.js';
import { registerGateway } from './gateway.js';
import { registerModel } from './model.js';
import { registerToken } from './token.js';
import { registerTranscribe } from './transcribe.js';

const { version, description } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));

// Each command declares its flags here and imports its work when it runs, so that none loads another's libraries.
export const program = new Command('belay').description(description).version(version);
registerDev(program);
registerGateway(program);
registerEngine(program);
registerToken(program);
registerAdmin(program);
registerTranscribe(program);
registerDoctor(program);
registerModel(program);
