import { type Command, InvalidArgumentError, Option } from 'commander';

const UNIT_SECONDS: Readonly<Record<string, number>> = {
  '': 1,
  s: 1,
  m: 60,
  h: 3600,
  d: 86_400,
  w: 604_800,
  y: 31_536_000,
};

/** Past this, no date can name the expiry. */
const MAX_TTL_SECONDS = 8e12;

export function parseTtl(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?([a-z]?)$/.exec(text) ?? [];
  const seconds = Math.round(Number(amount) * (UNIT_SECONDS[unit] ?? Number.NaN));
  if (seconds > 0 && seconds <= MAX_TTL_SECONDS) return seconds;
  throw new InvalidArgumentError('Write a duration such as 90s, 15m, 12h, 30d or 1y.');
}

export function registerToken(program: Command): void {
  program
    .command('token')
    .description('print a token for a tenant, signed with BELAY_SECRET')
    .requiredOption('--tenant <id>', 'the tenant that it speaks for')
    .option(
      '--scope <scope>',
      'stt:listen, stt:grant, stt:usage or stt:admin; repeat it for several (default: the first three)',
      (text: string, earlier: string[] = []) => [...earlier, ...text.trim().split(/[\s,]+/)],
    )
    .addOption(new Option('--ttl <duration>', 'how long it lasts').argParser(parseTtl).default(parseTtl('30d'), '30d'))
    .action(async ({ tenant, scope: asked, ttl }: { tenant: string; scope?: string[]; ttl: number }) => {
      const { decodeJwt } = await import('jose');
      const { tenantId } = await import('../protocol/tenants.js');
      const { readSecrets } = await import('../tenancy/secrets.js');
      const { mintToken, SCOPES } = await import('../tenancy/tokens.js');
      const { savedDevSecret } = await import('./dev/state.js');

      if (!tenantId.safeParse(tenant).success) throw new Error('--tenant takes a name of 1 to 256 characters');
      const unknown = asked?.find((name) => !SCOPES.some((scope) => scope === name));
      if (unknown !== undefined) {
        throw new Error(`there is no scope ${JSON.stringify(unknown)}: choose from ${SCOPES.join(', ')}`);
      }
      const scopes = asked && SCOPES.filter((scope) => asked.includes(scope));
      const devSecret = process.env.BELAY_SECRET ? undefined : savedDevSecret();
      if (devSecret) console.error('BELAY_SECRET is not set, so this token is for `belay dev` alone.');
      const secrets = readSecrets(devSecret ? { BELAY_SECRET: devSecret } : process.env);
      const token = await mintToken(secrets, { tenant, scopes, ttlSeconds: ttl });
      const { jti, exp = 0 } = decodeJwt(token);
      const expires = new Date(exp * 1000).toISOString().replace('.000', '');
      console.error(`This token expires at ${expires}. Its id, by which it can be revoked, is ${jti}.`);
      console.log(token);
    });
}
