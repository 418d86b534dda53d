// Three clocks run side by side, and a position on one means nothing on another.
//
//     client   |-- speech --|------ silence ------|-- speech --|     all the audio that the client sent
//     leg    |0|-- speech --|000|             |---|-- speech --|     what one backend connection was sent
//
// A leg hears zeros that the client never sent, misses gated silence, and may start again in the middle, so only its
// `Timeline` can convert between the two. Wall time says when things happened, and never where in the audio: a burst
// brings a minute of audio in a moment. Lengths and differences are plain numbers, with their unit in their name.
//
// The optional tag lets plain arithmetic through, and stops one clock's value from being passed as another's.

/** Samples of the client's audio, at the pool's rate, since the session first began. A resume keeps the count. */
export type ClientSample = number & { readonly clock?: 'client' };
/** Samples that one leg has heard: lead-in, padding and replay count, and gated silence does not. */
export type LegSample = number & { readonly clock?: 'leg' };
/** Milliseconds on this process's monotonic clock. */
export type WallMs = number & { readonly clock?: 'wall' };

/** The time of something that is not due at all. */
export const NEVER: WallMs = Number.POSITIVE_INFINITY;
