import type { SlotRequest } from './store.js';

/** The candidate with the lowest occupied fraction, or null if taking a slot would eat into the reserve. */
export function chooseBackend(request: SlotRequest, occupied: (backend: string) => number): string | null {
  let best: string | null = null;
  let lowestFraction = 1;
  let free = 0;
  for (const { id, capacity } of request.candidates) {
    const used = occupied(id);
    free += Math.max(0, capacity - used);
    if (used / capacity < lowestFraction) {
      best = id;
      lowestFraction = used / capacity;
    }
  }
  const promised = request.behind === undefined ? 0 : occupied(request.behind);
  return free > request.reserve + promised ? best : null;
}
