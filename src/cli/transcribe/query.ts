// The options that `belay transcribe` and `belay eval` send to the gateway.
export interface QueryFlags {
  readonly model?: string;
  readonly language?: string;
  /** Each is KEY=VALUE. */
  readonly option?: readonly string[];
}

/** The command decodes the audio itself, and sends it in a form of its own. */
const RESERVED: Readonly<Record<string, string>> = {
  encoding: 'the format is read from the file',
  sample_rate: 'the format is read from the file',
  channels: 'the format is read from the file',
  multichannel: 'use --multichannel',
  resume: 'the command resumes by itself',
  resumable: 'the command resumes by itself',
};

export function queryOf({ model, language, option = [] }: QueryFlags): Record<string, string | string[]> {
  const given = new Map<string, string[]>();
  for (const pair of option) {
    const [, name, value = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (!name) throw new Error(`--option ${pair}: expected KEY=VALUE, such as smart_format=true`);
    if (Object.hasOwn(RESERVED, name)) throw new Error(`--option ${name} cannot be set: ${RESERVED[name]}`);
    given.set(name, [...(given.get(name) ?? []), value]);
  }
  return { ...Object.fromEntries(given), ...(model && { model }), ...(language && { language }) };
}
