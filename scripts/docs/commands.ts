import { type Argument, type Command, Help } from 'commander';
import { program } from '../../src/cli/program.js';

type Line = readonly [term: string, meaning: string];

const help = new Help();

function usageOf(argument: Argument): string {
  const name = `${argument.name()}${argument.variadic ? '...' : ''}`;
  return argument.required ? `<${name}>` : `[${name}]`;
}

function linesOf(command: Command, parent: string): Line[] {
  const path = `${parent} ${command.name()}`;
  const { registeredArguments: given, options, commands } = command;
  const own: Line[] = [
    [[path, ...given.map(usageOf)].join(' '), command.description()],
    ...given.filter(({ description }) => description).map((each): Line => [`  ${usageOf(each)}`, each.description]),
    ...options.map((each): Line => [`  ${each.flags}`, help.optionDescription(each)]),
  ];
  const onlyGroups = commands.length > 0 && options.length === 0;
  return [...(onlyGroups ? [] : own), ...commands.flatMap((each) => linesOf(each, path))];
}

/** Each command with its subcommands and flags, as `--help` describes them, by the command's name. */
export function commandUsages(): Record<string, string> {
  const entries = program.commands.map((command) => {
    const lines = linesOf(command, program.name());
    const width = Math.max(...lines.map(([term]) => term.length));
    const text = lines.map(([term, meaning]) => `${term.padEnd(width)}  ${meaning}`.trimEnd()).join('\n');
    return [`${program.name()} ${command.name()}`, `\`\`\`text\n${text}\n\`\`\``];
  });
  return Object.fromEntries(entries);
}
