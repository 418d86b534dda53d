import { type Command, Option } from 'commander';
import { list, repeated, wholeNumber } from '../flags.js';

type Actions = typeof import('./actions.js');

/** An action is given the admin port, which holds the flags, and then its arguments. */
function run(name: keyof Actions): (this: Command) => Promise<void> {
  return async function () {
    const [actions, { AdminApi }] = await Promise.all([import('./actions.js'), import('./api.js')]);
    await Reflect.apply(actions[name], undefined, [new AdminApi(this.optsWithGlobals()), ...this.args]);
  };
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
  keys.command('list <tenant>').description('list them').action(run('listKeys'));
  keys
    .command('create <tenant>')
    .description('make one, and print it for the only time')
    .requiredOption('--name <name>', 'what it is for')
    .option('--scope <scope>', 'repeat it for several (default: stt:listen, stt:grant and stt:usage)', list)
    .option('--expires <when>', 'a duration such as 90d, a day, or a time with its zone (default: never)')
    .option('--import', 'use an existing key, read from standard input')
    .action(run('createKey'));
  keys
    .command('delete <tenant> <id>')
    .description('delete one, and end its streams and grants')
    .action(run('deleteKey'));

  const tenants = admin.command('tenants').description('plans, limits and suspensions');
  tenants.command('list', { isDefault: true }).description('list those that are known').action(run('listTenants'));
  tenants.command('show <tenant>').description('show the limits in force').action(run('showTenant'));
  tenants
    .command('set <tenant> <field=value...>')
    .description('change some fields, as in plan=gold streams=50; null removes one')
    .action(run('setTenant'));
  tenants
    .command('suspend <tenant>')
    .description('end its streams and refuse it; its limits stay')
    .action(run('suspend'));
  tenants.command('unsuspend <tenant>').description('serve it again').action(run('unsuspend'));
  tenants.command('reset <tenant>').description('remove all that admins have set for it').action(run('resetTenant'));

  admin.command('plans').description("the config file's plans").action(run('listPlans'));

  const sessions = admin.command('sessions').description('live sessions, on all gateways');
  sessions.command('list', { isDefault: true }).description('list them, oldest first').action(run('listSessions'));
  sessions.command('end <id>').description('end one for good').action(run('endSession'));
  admin.command('backends').description("each pool's backends, as this gateway sees them").action(run('listBackends'));

  const revocations = admin.command('revocations').description('revoked tokens');
  revocations.command('list', { isDefault: true }).description('list them').action(run('listRevocations'));
  revocations.command('add <jti>').description('revoke a token for good, by its id or whole').action(run('revoke'));

  admin
    .command('requests')
    .description('the records of finished and refused requests, newest first')
    .option('--tenant <tenant>')
    .option('--tag <tag>', 'repeat it for those that have several', repeated)
    .option('--id <id>', "a request's or a session's")
    .option('--key <id>', "an API key's id, or a token's jti")
    .option('--outcome <outcome>', "closed, disconnected or an error's code")
    .option('--from <when>', 'a UTC day, or a time with its zone')
    .option('--to <when>', 'the same, and included')
    .option('--limit <count>', 'how many at most', wholeNumber(1, 1_000_000), 100)
    .action(run('listRequests'));
  admin
    .command('usage')
    .description('audio and sessions, by tenant, day and pool')
    .option('--tenant <tenant>')
    .option('--from <day>', "the first day (default: the first of the last day's month)")
    .option('--to <day>', 'the last day (default: today)')
    .option('--group-by <names>', 'any of kind, key and tag', list)
    .addOption(new Option('--csv', 'print CSV').conflicts('json'))
    .action(run('showUsage'));
  admin
    .command('export [file]')
    .description('save tenants, keys, revocations and usage, to a file or standard output')
    .option('--from <day>', 'leave out usage before this day')
    .action(run('exportAll'));
  admin
    .command('import <file>')
    .description('put an export back; - reads standard input. It is safe to repeat')
    .action(run('importAll'));
  admin
    .command('accept-loss')
    .description('serve again after Redis has lost its rules, with no backup: revoked tokens will work')
    .action(run('acceptLoss'));
}
