import { z } from 'zod';
import { openAiErrors } from '../../dialects/errors.js';
import {
  type liveSession,
  modelsReply,
  openAiModel,
  sessionsReply,
  usageQuery,
  usageReply,
} from '../../protocol/account.js';
import { BelayError } from '../../protocol/errors.js';
import { requestsQuery, requestsReply } from '../../protocol/requests.js';
import type { LiveSession } from '../../store/store.js';
import { mintGrant } from '../../tenancy/tokens.js';
import { completePeriod, readUsage, statementsOf } from '../../tenancy/usage.js';
import { callbackSecret } from '../callbacks/signature.js';
import { json, okJson, type Route, route, secretJson } from '../http/route.js';
import type { Services } from '../services.js';
import { isKnownModel, poolFor } from '../streams/pool-choice.js';

const GRANT_SECONDS = 30;

const grantReply = z.object({
  access_token: z.string(),
  expires_in: z.int().describe('Less than was asked for if the parent token expires sooner'),
});
const secret = z.string().describe("Checks the signatures of this tenant's callbacks, as in Standard Webhooks");

export function describeSession({ id, pool, startedAtMs, audioMs }: LiveSession): z.infer<typeof liveSession> {
  return { id, pool, started: new Date(startedAtMs).toISOString(), audio_seconds: audioMs / 1000 };
}

const describeModel = (id: string): z.infer<typeof openAiModel> => ({
  id,
  object: 'model',
  created: 0,
  owned_by: 'belay',
});

/** Each of these reads the tenant from the token alone, so that none can be pointed at another (G10). */
export function accountRoutes(services: Services): Route[] {
  const { tenancy, pools, secrets } = services;
  return [
    route('POST /v1/auth/grant', 'stt:grant', {
      summary: 'Make a short-lived token that can only listen',
      body: z.strictObject({ ttl_seconds: z.int().min(1).max(3600).nullish().describe('30 unless given') }),
      replies: okJson('The token', grantReply),
      async handle({ principal, body }) {
        const { token, ttlSeconds } = await mintGrant(secrets, principal, body.ttl_seconds ?? GRANT_SECONDS);
        return secretJson({ access_token: token, expires_in: ttlSeconds });
      },
    }),
    // A browser's token can listen, and must not be able to forge a callback.
    route('GET /v1/callbacks/secret', 'stt:grant', {
      summary: "Get the secret that this tenant's callbacks are signed with",
      replies: okJson('The secret', z.object({ secret })),
      handle: ({ principal }) => secretJson({ secret: callbackSecret(secrets, principal.tenant) }),
    }),
    route('GET /v1/usage', 'stt:usage', {
      summary: "The tenant's usage, by UTC day and pool",
      query: usageQuery,
      replies: okJson('Totals, and a row for each day and pool with any usage', usageReply),
      async handle({ principal: { tenant }, query }) {
        const period = completePeriod(query);
        const usage = await readUsage(tenancy.link, tenant, period, query.group_by);
        const [statement = { tenant, audio_seconds: 0, sessions: 0, days: [] }] = statementsOf(usage);
        return json({ ...period, counted_since: tenancy.countedSince, ...statement });
      },
    }),
    route('GET /v1/requests', 'stt:usage', {
      summary: "The records of the tenant's finished and refused requests",
      query: requestsQuery,
      replies: okJson('Newest first', requestsReply),
      handle: async ({ principal, query }) => json(await tenancy.requests.find(principal.tenant, query)),
    }),
    route('GET /v1/sessions', 'stt:usage', {
      summary: "The tenant's live sessions, on all gateways",
      replies: okJson('Oldest first', sessionsReply),
      handle: async ({ principal }) =>
        json({ sessions: (await tenancy.sessions(principal.tenant)).map(describeSession) }),
    }),
    route('GET /v1/models', 'stt:listen', {
      summary: 'The pools that the tenant may use',
      replies: okJson("In the config's order", modelsReply),
      handle({ principal }) {
        const stt = pools.all
          .map((pool, index) => ({
            name: pool.name,
            aliases: pool.config.aliases,
            languages: pool.languages ?? [],
            sample_rate: pool.config.sampleRate,
            default: index === 0,
            runtime: pool.runtime,
            available: pool.available,
          }))
          .filter(({ name }) => tenancy.rules.mayUse(principal.tenant, name));
        return json({ stt, object: 'list', data: stt.map(({ name }) => describeModel(name)) });
      },
    }),
    route('GET /v1/models/{model}', 'stt:listen', {
      summary: "A pool's name or alias, or a name of Deepgram's or OpenAI's, if the tenant may use it as `model`",
      params: z.object({ model: z.string() }),
      replies: okJson("In OpenAI's shape", openAiModel),
      errors: openAiErrors,
      handle({ principal: { tenant }, params: { model } }) {
        const served =
          isKnownModel(services, model) && tenancy.rules.mayUse(tenant, poolFor(services, tenant, model).name);
        if (!served) throw new BelayError('NOT_FOUND', 'there is no such model: GET /v1/models lists them');
        return json(describeModel(model));
      },
    }),
  ];
}
