import type { Config } from './schema.js';

/** The settings that a running gateway cannot change, by their names in the file. */
function restartOnly({ listen, admin, redis, demo, session }: Config): Record<string, unknown> {
  return {
    'listen.host': listen.host,
    'listen.port': listen.port,
    'listen.tls': listen.tls !== undefined,
    'admin.host': admin.host,
    'admin.port': admin.port,
    'redis.url': redis.url,
    'redis.whenDown': redis.whenDown,
    'redis.keyPrefix': redis.keyPrefix,
    'redis.forgetful': redis.forgetful,
    'session.voiceModel': session.voiceModel,
    demo,
  };
}

/** Gives what can be taken from `wanted` without a restart, and names the settings that differ and cannot. */
export function withoutRestart(running: Config, wanted: Config): { config: Config; needRestart: string[] } {
  const [now, asked] = [restartOnly(running), restartOnly(wanted)];
  const { listen, admin, redis, demo, session } = running;
  return {
    config: {
      ...wanted,
      listen: { ...listen, tls: listen.tls && (wanted.listen.tls ?? listen.tls) },
      admin,
      redis,
      demo,
      session: { ...wanted.session, voiceModel: session.voiceModel },
    },
    needRestart: Object.keys(now).filter((name) => now[name] !== asked[name]),
  };
}
