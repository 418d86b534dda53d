import { z } from 'zod';
import { isLanguage, languageTag } from '../protocol/languages.js';
import { planName, tenantId, tenantLimits, tenantSettings } from '../protocol/tenants.js';
import { badPoolLinks } from './pool-links.js';

const port = z.int().min(0).max(65_535);
const count = z.int().positive();
const duration = z.number().positive();
const optionalDuration = z.number().nonnegative();

const issuer = z.strictObject({
  issuer: z.string().min(1).describe('Exactly as in the `iss` claim'),
  audience: z.string().min(1).describe('The `aud` claim'),
  jwksUrl: z.url({ protocol: /^https?$/ }).describe('Where its public keys are'),
  tenantClaim: z.string().min(1).default('tenant').describe('The top-level claim that names the tenant'),
  algorithms: z
    .array(z.enum(['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512', 'ES256', 'ES384', 'ES512', 'EdDSA']))
    .min(1)
    .default(['RS256', 'ES256'])
    .describe('Any of the RS, PS and ES sizes, and `EdDSA`'),
});

const redis = z.strictObject({
  url: z.string().min(1).optional().describe('Without one, state is in memory, for one gateway'),
  whenDown: z
    .enum(['admit', 'refuse'])
    .default('admit')
    .describe('What new sessions get while Redis is down: `admit` or `refuse`'),
  keyPrefix: z.string().min(1).default('belay').describe('Lets installations share a Redis'),
  forgetful: z
    .boolean()
    .default(false)
    .describe('With no `url`, take keys, revocations and tenant settings all the same, and lose them at exit'),
});

/** Starts with a letter, since objects reorder keys that are numbers, and the first pool in the file is the default. */
export const POOL_NAME = /^[a-z][\w.-]{0,62}$/i;

const pool = z
  .strictObject({
    backends: z
      .array(z.url({ protocol: /^wss?$/, error: 'expected an address such as ws://127.0.0.1:6006' }))
      .min(1)
      .optional()
      .describe('Addresses, as `ws://HOST:PORT`. Set this or `dns`'),
    dns: z
      .string()
      .regex(/^[^\s:/]+:\d{1,5}$/, 'expected a name and a port, such as engines.stt.svc.cluster.local:6006')
      .optional()
      .describe('`NAME:PORT`, of which every address is a backend'),
    maxActiveConnections: count.optional().describe('Slots on each backend. Stock servers need it'),
    aliases: z.array(z.string().min(1)).default([]).describe('Other values of `model` that choose it. `*` is any text'),
    languages: z
      .array(languageTag.refine(isLanguage, 'is not the code of a language, such as en or en-US'))
      .min(1)
      .optional()
      .describe('The languages that it serves. Unset: all that its model knows'),
    sampleRate: z.int().min(8000).max(48_000).default(16_000).describe('The rate that audio is converted to'),
    // These four have no default here, because a value that is set must win over an engine's announcement.
    chunkMs: duration.optional().describe("Audio that each result covers. Unset: the engine's, or 320"),
    windowMs: duration.optional().describe("Audio that the first result needs. Unset: the engine's, or 470"),
    tailMs: optionalDuration.optional().describe("Silence needed to write the last word. Unset: the engine's, or 400"),
    leadInMs: optionalDuration.optional().describe("Silence needed before the first. Unset: the engine's, or 320"),
    serverPaddingMs: optionalDuration
      .nullable()
      .default(null)
      .describe('Silence that a stock server adds at the end. Unset: measured'),
    finalize: z
      .enum(['rotate', 'flush'])
      .default('rotate')
      .describe('`rotate` resets the model at a `Finalize`. `flush` keeps its context, for punctuation'),
    canary: z
      .strictObject({
        clip: z.string().min(1).describe('A recording of up to 30 s that each backend is tested with'),
        text: z.string().min(1).describe('What it must hear there, case and punctuation aside'),
      })
      .optional(),
    gateSilence: z.boolean().default(true).describe('Skips the silence between turns'),
    reserveSlots: z
      .int()
      .nonnegative()
      .nullable()
      .default(null)
      .describe("Slots kept for failover. Unset: the largest backend's, if there are several"),
    runtime: z
      .enum(['streaming', 'offline'])
      .optional()
      .describe('`offline` for stock offline servers, which do not say'),
    secondPass: z.string().optional().describe('An offline pool that writes each final'),
    fallback: z.string().optional().describe('An offline pool that takes over when this one fails'),
    files: z.string().optional().describe("An offline pool that decodes this one's files"),
  })
  .refine(({ backends, dns }) => (backends === undefined) !== (dns === undefined), 'set either `backends` or `dns`');

const session = z.strictObject({
  replayWindowMs: duration
    .nullable()
    .default(null)
    .describe('The most audio that a failover sends twice. Unset: 8 s and four chunks'),
  stallMs: duration.default(700).describe('A result this much later than usual starts a failover'),
  finalizeTimeoutMs: duration
    .default(1500)
    .describe('With no progress for this long, a `Finalize` is answered `truncated`'),
  secondPassTimeoutMs: duration.default(1500).describe('After this, the streamed words go out instead'),
  answerAhead: z.boolean().default(true).describe('Begins on an answer in the pause before it is asked for'),
  voiceModel: z.string().min(1).optional().describe('`silero-vad` or its `.onnx` file, to tell speech from music'),
  endpointingMs: duration.default(500).describe('The pause that ends a turn, if the client names none'),
  minEndpointingMs: duration.default(300).describe("A client's shorter pause is raised to this"),
  idleTimeoutMs: duration.default(10_000).describe('Ends a stream or upload that sends nothing'),
  maxBacklogMs: duration.default(600_000).describe('Ends a stream with this much audio not yet decoded'),
  outageTimeoutMs: duration.default(60_000).describe('Ends a stream that has had no backend'),
  drainTimeoutMs: optionalDuration
    .optional()
    .describe('How long open streams are served after SIGTERM. Unset: until they end'),
});

const limits = z.strictObject({
  maxBufferedMiB: z.number().positive().default(512).describe('Audio and unread results that one gateway holds'),
  default: tenantLimits
    .extend({
      streams: tenantLimits.shape.streams.unwrap().default(100),
      streamsPerMinute: tenantLimits.shape.streamsPerMinute.unwrap().default(600),
      maxSessionSeconds: tenantLimits.shape.maxSessionSeconds.unwrap().default(14_400),
      maxBufferedMiB: tenantLimits.shape.maxBufferedMiB.unwrap().default(128),
    })
    .prefault({}),
  plans: z.record(planName, tenantLimits).default({}).describe('Named sets of the limits in `limits.default`'),
  tenants: z.record(tenantId, tenantSettings).default({}).describe("Each tenant's own limits, and its `plan`"),
  records: z
    .strictObject({
      days: z.number().positive().max(400).default(7).describe("How long a request's record is kept"),
      perTenant: z
        .int()
        .nonnegative()
        .default(10_000)
        .describe('Records for one tenant, and a tenth as many refusals. 0 keeps none'),
      maxMiB: z.number().positive().default(64).describe('All records together. The tenant with most loses its oldest'),
    })
    .prefault({}),
});

/** As a browser sends it in `Origin`, which differs a little from what its address bar shows. */
const origin = z
  .string()
  .toLowerCase()
  .regex(/^(\*|[a-z][\w+.-]*:\/\/[\w.:[\]-]+\/?)$/, 'expected "*", or an origin such as https://app.example.com')
  .overwrite((text) => text.replace(/\/$/, '').replace(/^(https:.+):443$|^(http:.+):80$/, '$1$2'));

const OUTBOUND_ORIGIN = /^https?:\/\/(\*|(\*\.)?[\p{L}\d_][\p{L}\d_.-]*|\[[\da-f:.]+\])(:\d+)?\/?$/iu;

export const outboundOrigin = z
  .string()
  .refine(
    (text) => OUTBOUND_ORIGIN.test(text) && URL.canParse(text),
    'expected an origin with no path, such as https://files.example.com, https://*.example.com or https://*',
  );

const outbound = z.strictObject({
  allow: z
    .array(outboundOrigin)
    .default([])
    .describe('Origins that files may come from and callbacks may go to. A `*` stands for public hosts only'),
  maxCallbacks: count.default(1000).describe('Requests that one tenant may have waiting for their callbacks'),
});

const sections = z.strictObject({
  listen: z
    .strictObject({
      host: z.string().default('0.0.0.0').describe('The address of the public API'),
      port: port.default(8080).describe('0 takes a free one, which is logged'),
      tls: z
        .strictObject({
          certFile: z.string().describe('A PEM certificate chain'),
          keyFile: z.string().describe('Its unencrypted key'),
        })
        .optional(),
    })
    .prefault({}),
  admin: z
    .strictObject({
      host: z.string().default('127.0.0.1').describe('The address of `/metrics` and `/admin/*`, which have no TLS'),
      port: port.default(9090).describe('Keep it private'),
    })
    .prefault({}),
  redis: redis.prefault({}),
  auth: z.strictObject({ issuers: z.array(issuer).default([]) }).prefault({}),
  pools: z
    .record(z.string().regex(POOL_NAME, 'a pool name is a letter, then letters, digits and . _ -'), pool)
    .refine((pools) => Object.keys(pools).length > 0, 'name at least one pool'),
  session: session.prefault({}),
  limits: limits.prefault({}),
  files: z
    .strictObject({
      maxUploadMiB: z.number().positive().default(2048).describe('The largest file, as sent and as inflated'),
      maxSpoolMiB: z
        .number()
        .positive()
        .default(8192)
        .describe("Uploads on one gateway's disk, and half for one tenant"),
    })
    .prefault({}),
  outbound: outbound.prefault({}),
  cors: z
    .strictObject({
      origins: z.array(origin).default([]).describe('Origins whose pages may call the HTTP API, or `*`'),
    })
    .prefault({}),
  demo: z.boolean().default(false).describe('Serves the demo page at `/`'),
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
