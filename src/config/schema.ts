import { z } from 'zod';
import { planName, tenantId, tenantLimits, tenantSettings } from '../protocol/limits.js';
import { badPoolLinks } from './pool-links.js';

const port = z.int().min(0).max(65_535);
const count = z.int().positive();
const duration = z.number().positive();
const optionalDuration = z.number().nonnegative();

const issuer = z.strictObject({
  issuer: z.string().min(1),
  audience: z.string().min(1),
  jwksUrl: z.url({ protocol: /^https?$/ }),
  tenantClaim: z.string().min(1).default('tenant'),
  algorithms: z
    .array(z.enum(['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512', 'ES256', 'ES384', 'ES512', 'EdDSA']))
    .min(1)
    .default(['RS256', 'ES256']),
});

const redis = z.strictObject({
  url: z.string().min(1).optional(),
  whenDown: z.enum(['admit', 'refuse']).default('admit'),
  keyPrefix: z.string().min(1).default('belay'),
});

/** A leading letter keeps the file's order, which names the default pool: objects sort keys that are numbers. */
export const POOL_NAME = /^[a-z][\w.-]{0,62}$/i;

const pool = z
  .strictObject({
    backends: z
      .array(z.url({ protocol: /^wss?$/, error: 'expected an address such as ws://127.0.0.1:6006' }))
      .min(1)
      .optional(),
    dns: z
      .string()
      .regex(/^[^\s:/]+:\d{1,5}$/, 'expected a name and a port, such as engines.stt.svc.cluster.local:6006')
      .optional(),
    maxActiveConnections: count.optional(),
    aliases: z.array(z.string().min(1)).default([]),
    languages: z.array(z.string().trim().min(1)).min(1).optional(),
    sampleRate: z.int().min(8000).max(48_000).default(16_000),
    // These four have no default here, because a value that is set must win over an engine's announcement.
    chunkMs: duration.optional(),
    windowMs: duration.optional(),
    tailMs: optionalDuration.optional(),
    leadInMs: optionalDuration.optional(),
    serverPaddingMs: optionalDuration.nullable().default(null),
    finalize: z.enum(['rotate', 'flush']).default('rotate'),
    canary: z.strictObject({ clip: z.string().min(1), text: z.string().min(1) }).optional(),
    gateSilence: z.boolean().default(true),
    reserveSlots: z.int().nonnegative().nullable().default(null),
    runtime: z.enum(['streaming', 'offline']).optional(),
    secondPass: z.string().optional(),
    fallback: z.string().optional(),
    files: z.string().optional(),
  })
  .refine(({ backends, dns }) => (backends === undefined) !== (dns === undefined), 'set either `backends` or `dns`');

const session = z.strictObject({
  replayWindowMs: duration.nullable().default(null),
  stallMs: duration.default(700),
  finalizeTimeoutMs: duration.default(1500),
  secondPassTimeoutMs: duration.default(1500),
  answerAhead: z.boolean().default(true),
  voiceModel: z.string().min(1).optional(),
  endpointingMs: duration.default(500),
  minEndpointingMs: duration.default(300),
  idleTimeoutMs: duration.default(10_000),
  maxBacklogMs: duration.default(600_000),
  outageTimeoutMs: duration.default(60_000),
  drainTimeoutMs: optionalDuration.default(600_000),
});

const limits = z.strictObject({
  maxBufferedMiB: z.number().positive().default(512),
  default: tenantLimits
    .extend({
      streams: tenantLimits.shape.streams.unwrap().default(100),
      streamsPerMinute: tenantLimits.shape.streamsPerMinute.unwrap().default(600),
      maxSessionSeconds: tenantLimits.shape.maxSessionSeconds.unwrap().default(14_400),
      maxBufferedMiB: tenantLimits.shape.maxBufferedMiB.unwrap().default(128),
    })
    .prefault({}),
  plans: z.record(planName, tenantLimits).default({}),
  tenants: z.record(tenantId, tenantSettings).default({}),
  records: z
    .strictObject({ days: z.number().positive().max(400).default(7), perTenant: z.int().nonnegative().default(10_000) })
    .prefault({}),
});

/** As a browser writes it, which is not quite as its address bar shows it. */
const origin = z
  .string()
  .toLowerCase()
  .regex(/^(\*|[a-z][\w+.-]*:\/\/[\w.:[\]-]+\/?)$/, 'expected "*", or an origin such as https://app.example.com')
  .overwrite((text) => text.replace(/\/$/, '').replace(/^(https:.+):443$|^(http:.+):80$/, '$1$2'));

const sections = z.strictObject({
  listen: z
    .strictObject({
      host: z.string().default('0.0.0.0'),
      port: port.default(8080),
      tls: z.strictObject({ certFile: z.string(), keyFile: z.string() }).optional(),
    })
    .prefault({}),
  admin: z.strictObject({ host: z.string().default('0.0.0.0'), port: port.default(9090) }).prefault({}),
  redis: redis.prefault({}),
  auth: z.strictObject({ issuers: z.array(issuer).default([]) }).prefault({}),
  pools: z
    .record(z.string().regex(POOL_NAME, 'a pool name is a letter, then letters, digits and . _ -'), pool)
    .refine((pools) => Object.keys(pools).length > 0, 'name at least one pool'),
  session: session.prefault({}),
  limits: limits.prefault({}),
  files: z
    .strictObject({
      maxUploadMiB: z.number().positive().default(2048),
      maxSpoolMiB: z.number().positive().default(8192),
    })
    .prefault({}),
  cors: z.strictObject({ origins: z.array(origin).default([]) }).prefault({}),
  demo: z.boolean().default(false),
});

export const configSchema = sections.superRefine(({ pools, limits }, context) => {
  for (const { path, message } of badPoolLinks(pools)) context.addIssue({ code: 'custom', path, message });
  const check = (path: string[], allowed: readonly string[] = []): void => {
    for (const [index, name] of allowed.entries()) {
      if (Object.hasOwn(pools, name)) continue;
      const message = `no pool is named "${name}": expected one of ${Object.keys(pools).join(', ')}`;
      context.addIssue({ code: 'custom', path: ['limits', ...path, 'pools', index], message });
    }
  };
  check(['default'], limits.default.pools);
  for (const [name, plan] of Object.entries(limits.plans)) check(['plans', name], plan.pools);
  for (const [id, { pools: allowed, plan }] of Object.entries(limits.tenants)) {
    check(['tenants', id], allowed);
    if (plan === undefined || Object.hasOwn(limits.plans, plan)) continue;
    const message = `no plan is named "${plan}": add it to limits.plans`;
    context.addIssue({ code: 'custom', path: ['limits', 'tenants', id, 'plan'], message });
  }
});

export type Config = z.output<typeof configSchema>;
export type PoolConfig = z.output<typeof pool>;
export type IssuerConfig = z.output<typeof issuer>;
export type RedisConfig = z.output<typeof redis>;
export type SessionConfig = z.output<typeof session>;
export type LimitsConfig = z.output<typeof limits>;
