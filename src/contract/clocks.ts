// Positions live in three clocks. The optional tag lets plain arithmetic through, and stops one passing for another.

/** Samples of the client's audio, at the pool's rate, since the session began. */
export type ClientSample = number & { readonly clock?: 'client' };
/** Samples that one leg has heard: lead-in, padding and replay count, and gated silence does not. */
export type LegSample = number & { readonly clock?: 'leg' };
/** Milliseconds on a monotonic clock. */
export type WallMs = number & { readonly clock?: 'wall' };
