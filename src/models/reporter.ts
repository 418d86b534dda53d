import type { SingleBar } from 'cli-progress';
import type { PullReporter } from './cache.js';

export const megabytes = (bytes: number): number => Math.round(bytes / 1e6);

/** Runs `pull` with a line on stderr for each of its steps, and a bar too on a terminal. */
export async function withReporter(
  { name, licence }: { name: string; licence?: string },
  pull: (reporter: PullReporter) => Promise<void>,
): Promise<void> {
  const progress = await import('cli-progress');
  let step: { title: string; bar: SingleBar } | undefined;
  const show = (title: string, value: number, total: number, amount: string): void => {
    if (step?.title !== title) {
      step?.bar.stop();
      console.error(title);
      // Line wrapping stays on, since Ctrl-C would leave it off.
      step = {
        title,
        bar: new progress.SingleBar({ format: `[{bar}] ${amount}, {eta_formatted} left`, linewrap: true }),
      };
      step.bar.start(total, value);
    }
    step.bar.update(value);
  };
  try {
    await pull({
      waiting: () => console.error(`Waiting for another download of ${name}`),
      received(bytes, totalBytes) {
        const title = `Downloading ${name} (${megabytes(totalBytes)} MB${licence ? `; licence: ${licence}` : ''})`;
        show(title, megabytes(bytes), megabytes(totalBytes), '{value}/{total} MB');
      },
      converted: (share) => show(`Converting ${name}`, Math.round(100 * share), 100, '{value}%'),
    });
  } finally {
    step?.bar.stop();
  }
}
