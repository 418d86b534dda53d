// Finds the speakers among voice vectors, without being told how many there are.
//
// The two most alike groups of windows are joined, again and again, until no pair is alike enough. A group is kept as
// one summed vector, so earlier audio is carried forward at a fixed cost however long it was.
import { setImmediate } from 'node:timers/promises';

/** Groups this alike are one voice. At 0.86 one reader begins to split in two, and at 0.74 two callers to merge. */
const SAME_VOICE = 0.79;
/** A group whose similarity to every speaker is below this is a new speaker, however little it has said. */
const DIFFERENT_VOICE = 0.45;
/** A prior for a group's cohesion: the usual cosine between two windows of one voice, and its weight in squared seconds. */
const [USUAL_COHESION, USUAL_WEIGHT] = [0.6, 4];
/** A shorter window's vector is too noisy to be clustered. It is only given to the nearest speaker. */
const LONG_WINDOW_SECONDS = 0.8;
/** With this much speech, any group that clustering has left apart is a speaker. */
const SPEAKER_SECONDS = 5;
/** No voice is more cohesive than this. A group that seems so holds the same words several times. */
const MOST_COHESION = 0.75;
/** From this cosine on, two windows are one recording. It is looked for among about an hour of earlier speech. */
const [SAME_SOUND, REMEMBERED_WINDOWS] = [0.9, 2000];
/** The temperature of the softmax that turns similarities into a confidence. */
const CONFIDENCE_SCALE = 0.1;
/** Windows that are clustered at a time, and groups that are carried from one such block to the next. */
const [FILE_BLOCK, CALL_BLOCK, MAX_GROUPS] = [100, 30, 48];
/** In a long file, a speaker also needs this share of the speech, or else this many seconds. */
const [LEAST_SHARE, ENOUGH_SECONDS] = [0.01, 20];
/** From this cosine on, a reference is taken for a speaker's own voice. */
const KNOWN_VOICE = 0.5;

/** Some windows of speech, summed up. One window is a group too. */
export interface Group {
  /** Of their unit vectors, each weighted by its seconds. */
  readonly sum: Float32Array;
  readonly seconds: number;
  /** The sum of the squares of their seconds. */
  readonly squares: number;
  /** The mean cosine between its own windows. With few of them, it is near the usual one. */
  readonly cohesion: number;
  /** In a call, how many of its seconds have gone out under each label. */
  readonly labelled?: ReadonlyMap<number, number>;
}

interface Label {
  readonly speaker: number;
  readonly speakerConfidence: number;
}

function dot(a: ArrayLike<number>, b: ArrayLike<number>): number {
  let sum = 0;
  for (let at = 0; at < a.length; at++) sum += (a[at] as number) * (b[at] as number);
  return sum;
}

export function groupOf(vector: ArrayLike<number>, seconds: number): Group {
  const scale = seconds / (Math.sqrt(dot(vector, vector)) || 1);
  const sum = Float32Array.from(vector, (value) => value * scale);
  return { sum, seconds, squares: seconds ** 2, cohesion: USUAL_COHESION };
}

export function pooled(a: Group, b: Group): Group {
  const labelled = new Map(a.labelled);
  for (const [label, seconds] of b.labelled ?? []) labelled.set(label, seconds + (labelled.get(label) ?? 0));
  const sum = a.sum.map((value, at) => value + (b.sum[at] as number));
  const [seconds, squares] = [a.seconds + b.seconds, a.squares + b.squares];
  const cohesion = (dot(sum, sum) - squares + USUAL_COHESION * USUAL_WEIGHT) / (seconds ** 2 - squares + USUAL_WEIGHT);
  return { sum, seconds, squares, cohesion: Math.min(MOST_COHESION, cohesion), labelled };
}

/**
 * The mean cosine across two groups, as a share of that within them: near 1 for one voice. A phone line makes all
 * voices more alike and noise makes them less so, and this ratio moves far less with either than a cosine does.
 */
function similarity(a: Group, b: Group): number {
  return dot(a.sum, b.sum) / (a.seconds * b.seconds * Math.sqrt(a.cohesion * b.cohesion));
}

const cosine = (a: Group, b: Group): number =>
  dot(a.sum, b.sum) / Math.sqrt(dot(a.sum, a.sum) * dot(b.sum, b.sum) || 1);

/** The groups that these make, largest first. */
function clustered(groups: readonly Group[]): Group[] {
  const left = new Set<Group>();
  let alike: { a: Group; b: Group; score: number }[] = [];
  const add = (b: Group): void => {
    for (const a of left) {
      const score = similarity(a, b);
      if (score > SAME_VOICE) alike.push({ a, b, score });
    }
    left.add(b);
  };
  groups.forEach(add);
  while (alike.length > 0) {
    const { a, b } = alike.reduce((best, pair) => (pair.score > best.score ? pair : best));
    left.delete(a);
    left.delete(b);
    alike = alike.filter((pair) => pair.a !== a && pair.a !== b && pair.b !== a && pair.b !== b);
    add(pooled(a, b));
  }
  return [...left].sort((a, b) => b.seconds - a.seconds).slice(0, MAX_GROUPS);
}

/**
 * Picks the windows that are clustered: the long ones, and of a sound that is played again only the first. Copies of a
 * recorded prompt or a loop are more like each other than like their own speaker, and would pass for one more.
 */
class Seeds {
  readonly #latest: Group[] = [];

  among(windows: readonly Group[]): Group[] {
    return windows.filter((window) => {
      if (window.seconds < LONG_WINDOW_SECONDS || this.#latest.some((other) => sameSound(window, other))) return false;
      if (this.#latest.push(window) > REMEMBERED_WINDOWS) this.#latest.shift();
      return true;
    });
  }
}

/** By the distance between two windows' unit vectors, since most pairs pass its limit within a few terms. */
function sameSound(a: Group, b: Group): boolean {
  let left = 2 * (1 - SAME_SOUND);
  for (let at = 0; at < a.sum.length && left > 0; at++) {
    left -= ((a.sum[at] as number) / a.seconds - (b.sum[at] as number) / b.seconds) ** 2;
  }
  return left > 0;
}

/** The index of the speaker whom a window is most like, and how far they stand out from the rest. */
function nearest(window: Group, speakers: readonly Group[]): { index: number; confidence: number } {
  const scores = speakers.map((speaker) => similarity(window, speaker));
  const best = Math.max(...scores);
  const odds = scores.reduce((sum, score) => sum + Math.exp((score - best) / CONFIDENCE_SCALE), 0);
  return { index: scores.indexOf(best), confidence: Math.max(0, Math.min(1, best)) / odds };
}

/** Labels a whole recording's windows. Speakers are numbered as they first speak. Other work runs between blocks. */
export async function labelRecording(
  windows: readonly Group[],
): Promise<{ labels: Label[]; voices: Map<number, Group> }> {
  const seeds = new Seeds();
  let groups: Group[] = [];
  for (let at = 0; at < windows.length; at += FILE_BLOCK) {
    groups = clustered([...groups, ...seeds.among(windows.slice(at, at + FILE_BLOCK))]);
    await setImmediate();
  }
  // With no long window, the first short ones have to do.
  if (groups.length === 0) groups = clustered(windows.slice(0, FILE_BLOCK));
  const total = groups.reduce((sum, { seconds }) => sum + seconds, 0);
  const needed = Math.min(ENOUGH_SECONDS, LEAST_SHARE * total);
  const speakers = speakersAmong(groups.filter(({ seconds }, at) => at === 0 || seconds >= needed));
  const order: number[] = [];
  const labels = windows.map((window) => {
    const { index, confidence } = nearest(window, speakers);
    if (!order.includes(index)) order.push(index);
    return { speaker: order.indexOf(index), speakerConfidence: confidence };
  });
  return { labels, voices: new Map(order.map((index, speaker) => [speaker, speakers[index] as Group])) };
}

/** The less a group has said, the less like every larger speaker it must be to count as one more. */
function speakersAmong(groups: readonly Group[], known?: (group: Group) => boolean): Group[] {
  const speakers: Group[] = [];
  for (const group of groups) {
    const evidence = (group.seconds - LONG_WINDOW_SECONDS) / (SPEAKER_SECONDS - LONG_WINDOW_SECONDS);
    const limit = DIFFERENT_VOICE + evidence * (SAME_VOICE - DIFFERENT_VOICE);
    const distinct = evidence >= 0 && speakers.every((other) => similarity(group, other) < limit);
    if (speakers.length === 0 || distinct || known?.(group)) speakers.push(group);
  }
  return speakers;
}

/** Labels a call's windows as they come. The latest are clustered afresh each time, so an early mistake does not spread. */
export class CallSpeakers {
  #nextLabel: number;
  readonly #seeds = new Seeds();
  #settled: Group[] = [];
  readonly #recent: Group[] = [];
  #labels = new Map<Group, number>();

  constructor(firstLabel: number) {
    this.#nextLabel = firstLabel;
  }

  /** The likeliest of the labels in use. Nothing is learnt from the window. */
  likeliest(window: Group): number | undefined {
    return [...this.#labels.values()][nearest(window, [...this.#labels.keys()]).index];
  }

  label(windows: readonly Group[]): number[] {
    if (windows.length === 0) return [];
    if (this.#recent.length >= 2 * CALL_BLOCK)
      this.#settled = clustered([...this.#settled, ...this.#recent.splice(0, CALL_BLOCK)]);
    const seeds = this.#seeds.among(windows);
    const groups = clustered([...this.#settled, ...this.#recent, ...seeds]);
    // Clustering makes new groups each time. Each label in use goes to the group that holds most of its speech.
    const shares = groups.flatMap((group) => [...(group.labelled ?? [])].map((share) => [group, ...share] as const));
    this.#labels = bestPairs(shares);
    const speakers = speakersAmong(groups, (group) => this.#labels.has(group));
    return windows.map((window) => {
      const speaker = speakers[nearest(window, speakers).index];
      const label = speaker ? (this.#labels.get(speaker) ?? this.#nextLabel++) : this.#nextLabel;
      if (speaker) this.#labels.set(speaker, label);
      if (seeds.includes(window)) this.#recent.push({ ...window, labelled: new Map([[label, window.seconds]]) });
      return label;
    });
  }
}

/** Pairs each name with the speaker who sounds like its reference, if one does. */
export function named(references: ReadonlyMap<string, Group>, voices: ReadonlyMap<number, Group>): Map<string, number> {
  const pairs = [...references].flatMap(([name, reference]) =>
    [...voices].map(([speaker, voice]) => [name, speaker, cosine(voice, reference)] as const),
  );
  return bestPairs(pairs.filter(([, , score]) => score >= KNOWN_VOICE));
}

/** Takes the pairs with the highest scores first, and each side of a pair only once. */
function bestPairs<A, B>(scored: (readonly [A, B, number])[]): Map<A, B> {
  const pairs = new Map<A, B>();
  for (const [a, b] of scored.sort((one, other) => other[2] - one[2])) {
    if (!pairs.has(a) && ![...pairs.values()].includes(b)) pairs.set(a, b);
  }
  return pairs;
}
