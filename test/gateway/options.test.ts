import { expect, test } from 'vitest';
import { z } from 'zod';
import { parsedOptions } from '../../src/gateway/http/query.js';

const schema = z.object({
  model: z.string().optional(),
  keyterm: z.array(z.string()).max(3, 'at most 3').default([]),
  tag: z
    .array(z.string())
    .transform((tags) => tags.join('+'))
    .optional(),
});
const read = (query: string) => parsedOptions(schema, new URLSearchParams(query));

test('a list gets every value of its option, and any other field the last', () => {
  expect(read('model=a&keyterm=x&model=b&keyterm=y,z&tag=1')).toEqual({ model: 'b', keyterm: ['x', 'y,z'], tag: '1' });
  expect(read('')).toEqual({ keyterm: [] });
});

test('a list may be spelt with brackets', () => {
  expect(read('keyterm[]=x&keyterm[1]=y&keyterm=z').keyterm).toEqual(['x', 'y', 'z']);
});

test('a list that is too long is refused by name', () => {
  expect(() => read('keyterm=x&'.repeat(4))).toThrow('keyterm: at most 3');
});
