import type { z } from 'zod';

type Issue = z.core.$ZodIssue;

/** The number or boolean that a text spells, as YAML would read it without its quotes. */
function unquoted(text: string): number | boolean | undefined {
  const word = text.trim();
  if (/^(true|false)$/i.test(word)) return word.toLowerCase() === 'true';
  return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(word) ? Number(word) : undefined;
}

function wants(issue: Issue, value: number | boolean): boolean {
  if (issue.code === 'invalid_value') return issue.values.some((allowed) => typeof allowed === typeof value);
  return issue.code === 'invalid_type' && (issue.expected === 'int' ? 'number' : issue.expected) === typeof value;
}

/** Unquotes the values at which these issues ask for a number or a boolean, and tells whether there were any. */
function mend(settings: unknown, issues: readonly Issue[], base: readonly PropertyKey[]): boolean {
  let mended = false;
  for (const issue of issues) {
    const path = [...base, ...issue.path];
    if (issue.code === 'invalid_union') {
      mended = issue.errors.some((branch) => mend(settings, branch, path)) || mended;
      continue;
    }
    const key = path.pop() ?? '';
    type Section = Record<PropertyKey, unknown> | undefined;
    const section = path.reduce((parent, name) => parent?.[name] as Section, settings as Section);
    const text = section?.[key];
    const value = typeof text === 'string' ? unquoted(text) : undefined;
    if (!section || value === undefined || !wants(issue, value)) continue;
    section[key] = value;
    mended = true;
  }
  return mended;
}

/**
 * Parses settings in which a template has put numbers and booleans in quotes. The schema's own complaints say where one
 * is wanted, so text that is meant as text, such as a prefix of "123", stays text. The settings are changed in place.
 */
export function parseUnquoting<T>(schema: z.ZodType<T>, settings: unknown): z.ZodSafeParseResult<T> {
  for (;;) {
    const parsed = schema.safeParse(settings, { reportInput: true });
    if (parsed.success || !mend(settings, parsed.error.issues, [])) return parsed;
  }
}
