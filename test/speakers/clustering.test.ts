import { expect, test } from 'vitest';
import { CallSpeakers, groupOf, labelRecording, named } from '../../src/speakers/clustering.js';

let seed = 1;
function random() {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647 - 0.5;
}
const vector = () => Array.from({ length: 96 }, random);
const line = vector();
const people = Array.from({ length: 5 }, vector);

/** As CAM++ gives them over a phone: cosines of about 0.65 within a voice, and 0.25 between two. */
const windowOf = (person: number) =>
  groupOf(
    people[person].map((value, at) => value + 0.8 * line[at] + 0.95 * random()),
    1.5,
  );

const turns = (count: number, among: number[]) =>
  Array.from({ length: 3 * count }, (_, at) => among[Math.floor(at / 3) % among.length]);
const fileLabels = async (spoken: number[]) =>
  (await labelRecording(spoken.map(windowOf))).labels.map(({ speaker }) => speaker);

test.for([1, 2, 5])('%i people are found, and numbered as they first speak', async (count) => {
  const spoken = turns(20, [0, 1, 2, 3, 4].slice(0, count));
  expect(await fileLabels(spoken)).toEqual(spoken);
});

test('someone who returns after many blocks of others keeps their label, in a file and in a call', async () => {
  const spoken = [...turns(5, [0]), ...turns(70, [1, 2]), ...turns(2, [0])];
  const call = new CallSpeakers(0);
  expect(await fileLabels(spoken)).toEqual(spoken);
  expect(spoken.flatMap((person) => call.label([windowOf(person)])).slice(-9)).toEqual(spoken.slice(-9));
});

test('a recording that is played over and over has the speakers that it has once, in a file and in a call', async () => {
  const spoken = turns(4, [0, 1]);
  const once = spoken.map(windowOf);
  const copyOf = ({ sum, seconds }) =>
    groupOf(
      sum.map((value) => value + 0.05 * random()),
      seconds,
    );
  const windows = Array.from({ length: 20 }, () => once.map(copyOf)).flat();
  const { labels } = await labelRecording(windows);
  expect(labels.map(({ speaker }) => speaker)).toEqual(Array(20).fill(spoken).flat());
  const call = new CallSpeakers(0);
  expect(windows.flatMap((window) => call.label([window])).slice(-spoken.length)).toEqual(spoken);
});

test('a name goes to its own voice, and to nobody if that person never speaks', async () => {
  const { voices } = await labelRecording(turns(8, [0, 1]).map(windowOf));
  const references = new Map([
    ['second', windowOf(1)],
    ['absent', windowOf(4)],
  ]);
  expect([...named(references, voices)]).toEqual([['second', 1]]);
});
