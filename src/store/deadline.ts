/** Uses the global timer, which a simulation can replace, unlike those of `node:timers/promises`. */
export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * Gives what `work` gives, or undefined once `ms` have passed. The verdict waits for one more round of I/O,
 * so that a pause of this process does not pass for a slow answer.
 */
export function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => setImmediate(resolve, undefined), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
