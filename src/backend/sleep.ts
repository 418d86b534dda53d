/** Uses the global timer, which a simulation can replace, unlike those of `node:timers/promises`. */
export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}
