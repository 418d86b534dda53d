import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { faultOfKey } from '../../src/tenancy/api-keys.js';

test('random keys pass, in the forms that other services issue', () => {
  const faults = Array.from({ length: 5000 }, (_, seed) => {
    const bytes = createHash('sha256').update(`${seed}`).digest();
    const hex = bytes.toString('hex');
    const uuid = hex.slice(0, 32).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
    return [hex.slice(0, 32), hex.slice(0, 40), uuid, `sk-${bytes.toString('base64url')}`].map(faultOfKey);
  });
  expect(faults.flat().filter(Boolean)).toEqual([]);
});

test.each([
  ['', 'at least 32'],
  ['correct-horse-battery', 'at least 32'],
  ['a'.repeat(64), 'repeat'],
  ['deadbeef'.repeat(5), 'repeat'],
  ['0123456789abcdef'.repeat(3), 'repeat'],
  ['abcdefghijklmnopqrstuvwxyz0123456789', 'sequence'],
  ['Token 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b', 'header'],
  ['eyJhbGciOiJIUzI1NiJ9.eyJ0ZW5hbnQiOiJhY21lIn0.c2lnbmF0dXJl', 'JWT'],
])('refuses %j', (key, cause) => expect(faultOfKey(key)).toContain(cause));
