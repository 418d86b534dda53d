import type { Command } from 'commander';

const ENVIRONMENT = `
BELAY_MODEL_CACHE moves the cache. HF_ENDPOINT names a mirror of Hugging Face, and HF_TOKEN opens private models.
Downloads follow HTTPS_PROXY and NO_PROXY.`;

export function registerModel(program: Command): void {
  const model = program.command('model').description('list and download speech models');
  model
    .command('list')
    .description('show the catalogue, with sizes and licences')
    .action(async () => {
      const { describeModels } = await import('../models/describe.js');
      console.log(describeModels());
    });
  model
    .command('pull')
    .description('download or convert a model into the cache, or check the copy there, and print its folder')
    .argument(
      '<name>',
      'a name from "belay model list", or a Parakeet or Whisper checkpoint: hf:OWNER/REPO[@REVISION] or a folder',
    )
    .addHelpText('after', ENVIRONMENT)
    .action(async (name: string) => {
      const { pullModel } = await import('../models/locate.js');
      console.log(await pullModel(name));
    });
}
