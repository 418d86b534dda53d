import type { Command } from 'commander';

export function registerModel(program: Command): void {
  const model = program.command('model').description('list and download speech models');
  model
    .command('list')
    .description('show the catalogue, with sizes and licences')
    .action(async () => {
      const { describeModels } = await import('../models/locate.js');
      console.log(describeModels());
    });
  model
    .command('pull')
    .description('download a model into the cache, or check the copy there, and print its folder')
    .argument('<name>', 'a name from "belay model list"')
    .addHelpText('after', '\nBELAY_MODEL_CACHE moves the cache. HF_ENDPOINT names a mirror of Hugging Face.')
    .action(async (name: string) => {
      const { pullModel } = await import('../models/locate.js');
      console.log(await pullModel(name));
    });
}
