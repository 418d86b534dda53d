import { Command, Option } from 'commander';
import { measureOffline, PARTS, type Part } from './offline/measure.js';
import { measureStreaming } from './streaming.js';

const command = new Command('npm run accuracy --')
  .description(
    "Word error through Belay against the model's own. With no folder, an offline model on Asterisk's prompts.",
  )
  .argument('[folder]', 'recordings for callsign, with a clips.json such as {"a.wav": {"text": "four two"}}')
  .option('--endpointing <ms>', 'the pause that ends a turn', '300')
  .option('--model <name>', 'the offline model', 'whisper-base')
  .addOption(new Option('--only <parts...>', 'for the offline model; all by default').choices(PARTS))
  .parse();
const [folder] = command.args;
const { endpointing, model, only = PARTS } = command.opts<{ endpointing: string; model: string; only?: Part[] }>();

const measured = folder ? measureStreaming(folder, endpointing) : measureOffline(model, endpointing, only);
process.exit((await measured.catch((error: Error) => command.error(error.message))) ? 0 : 1);
