/** Words are parted by a space, unless `joined` says otherwise, as in Chinese. */
interface Spaced {
  readonly text: string;
  readonly joined: boolean;
}

export const spaceBefore = ({ joined }: Pick<Spaced, 'joined'>): string => (joined ? '' : ' ');

export function transcriptOf(words: readonly Spaced[]): string {
  let text = '';
  for (const word of words) text += (text === '' ? '' : spaceBefore(word)) + word.text;
  return text;
}
