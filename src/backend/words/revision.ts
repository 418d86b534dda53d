const WORDS_COMPARED = 8;

/**
 * For each word of a revised text, the index of the word that it replaces. A word that was put in among old ones has
 * -1, and words added at the end have the indexes that follow the old text's.
 */
export function traceWords(before: readonly string[], after: readonly string[]): number[] {
  let old = 0;
  return after.map((word, nth) => {
    if (word === before[old]) return old++;
    // The words that follow decide. The newest may be half written, as in "sev" and then "seven sev", so it is not compared.
    const following = after.slice(nth + 1, nth + 1 + Math.max(0, Math.min(WORDS_COMPARED, before.length - old - 2)));
    const matches = (from: number): number => following.filter((next, index) => next === before[from + index]).length;
    const [inserted, replaced, merged] = [matches(old), matches(old + 1), matches(old + 2)];
    const convincing = Math.max(replaced, following.length / 2);
    if (inserted > Math.max(convincing, merged)) return -1;
    if (merged > convincing) old++;
    return old++;
  });
}
