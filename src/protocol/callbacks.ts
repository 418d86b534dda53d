// Files by URL, and replies by callback.
import { z } from 'zod';

const MAX_URL_CHARS = 8192;

export const webUrl = z
  .url({ protocol: /^https?$/, error: 'must be a URL that starts with http:// or https://' })
  .max(MAX_URL_CHARS, `may have ${MAX_URL_CHARS} characters at most`);

export const linkBody = z.object({ url: webUrl.describe('The file. Its origin must be in `outbound.allow`') });

export const acceptedReply = z.object({ request_id: z.string() }).describe('With `callback`');

export const callbackSecretReply = z.object({
  secret: z.string().describe("Checks the signatures of this tenant's callbacks, as in Standard Webhooks"),
});
