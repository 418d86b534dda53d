import { type Command, type CommandOptions, Option } from 'commander';
import { list, repeated, wholeNumber } from '../flags.js';

type Actions = typeof import('./actions.js');

/** Adds a command. Its action is given the admin port, which holds the flags, and then its arguments. */
function add(parent: Command, usage: string, action: keyof Actions, about: string, options?: CommandOptions): Command {
  const command = parent.command(usage, options).description(about);
  return command.action(async () => {
    const [actions, { AdminApi }] = await Promise.all([import('./actions.js'), import('./api.js')]);
    await Reflect.apply(actions[action], undefined, [new AdminApi(command.optsWithGlobals()), ...command.args]);
  });
}

export function registerAdmin(program: Command): void {
  const url = new Option('--url <url>', 'the admin port (default: a running `belay dev`, or 127.0.0.1:9090)');
  const token = new Option('--token <token>', 'with the scope stt:admin (default: one signed with BELAY_SECRET)');
  const admin = program
    .command('admin')
    .description("manage keys and tenants, and read requests and usage, over a gateway's admin port")
    .addOption(url.env('BELAY_ADMIN_URL'))
    .addOption(token.env('BELAY_ADMIN_TOKEN'))
    .option('--json', 'print JSON, not a table')
    .configureHelp({ showGlobalOptions: true });

  const keys = admin.command('keys').description("a tenant's API keys");
  add(keys, 'list <tenant>', 'listKeys', 'list them');
  add(keys, 'create <tenant>', 'createKey', 'make one, and print it for the only time')
    .requiredOption('--name <name>', 'what it is for')
    .option('--scope <scope>', 'repeat it for several (default: stt:listen, stt:grant and stt:usage)', list)
    .option('--expires <when>', 'a duration such as 90d, a day, or a time with its zone (default: never)')
    .option('--import', 'use an existing key, read from standard input');
  add(keys, 'delete <tenant> <id>', 'deleteKey', 'delete one, and end its streams and grants');

  const tenants = admin.command('tenants').description('plans, limits and suspensions');
  add(tenants, 'list', 'listTenants', 'list those that are known', { isDefault: true });
  add(tenants, 'show <tenant>', 'showTenant', 'show the limits in force');
  const aboutSet = 'change some fields, as in plan=gold streams=50; null removes one';
  add(tenants, 'set <tenant> <field=value...>', 'setTenant', aboutSet);
  add(tenants, 'suspend <tenant>', 'suspend', 'end its streams and refuse it; its limits stay');
  add(tenants, 'unsuspend <tenant>', 'unsuspend', 'serve it again');
  add(tenants, 'reset <tenant>', 'resetTenant', 'remove all that admins have set for it');

  add(admin, 'plans', 'listPlans', "the config file's plans");

  const sessions = admin.command('sessions').description('live sessions, on all gateways');
  add(sessions, 'list', 'listSessions', 'list them, oldest first', { isDefault: true });
  add(sessions, 'end <id>', 'endSession', 'end one for good');
  add(admin, 'backends', 'listBackends', "each pool's backends, as this gateway sees them");

  const revocations = admin.command('revocations').description('revoked tokens');
  add(revocations, 'list', 'listRevocations', 'list them', { isDefault: true });
  add(revocations, 'add <jti>', 'revoke', 'revoke a token for good, by its id or whole');

  add(admin, 'requests', 'listRequests', 'the records of finished and refused requests, newest first')
    .option('--tenant <tenant>')
    .option('--tag <tag>', 'repeat it for those that have several', repeated)
    .option('--id <id>', "a request's or a session's")
    .option('--key <id>', "an API key's id, or a token's jti")
    .option('--outcome <outcome>', "closed, disconnected or an error's code")
    .option('--from <when>', 'a UTC day, or a time with its zone')
    .option('--to <when>', 'the same, and included')
    .option('--limit <count>', 'how many at most', wholeNumber(1, 1_000_000), 100);
  add(admin, 'usage', 'showUsage', 'audio and sessions, by tenant, day and pool')
    .option('--tenant <tenant>')
    .option('--from <day>', "the first day (default: the first of the last day's month)")
    .option('--to <day>', 'the last day (default: today)')
    .option('--group-by <names>', 'any of kind, key and tag', list)
    .addOption(new Option('--csv', 'print CSV').conflicts('json'));
  const aboutExport = 'save tenants, keys, revocations and usage, to a file or standard output';
  add(admin, 'export [file]', 'exportAll', aboutExport).option('--from <day>', 'leave out usage before this day');
  add(admin, 'import <file>', 'importAll', 'put an export back; - reads standard input. It is safe to repeat');
  const aboutLoss = 'serve again after Redis has lost its rules, with no backup: revoked tokens will work';
  add(admin, 'accept-loss', 'acceptLoss', aboutLoss);
}
