export type TurnState = 'idle' | 'speaking' | 'pausing' | 'ended';

/** A frame of `speech`, one that is `quiet`, the quiet one that completes a `longPause`, or the end of the audio. */
export type TurnInput = 'speech' | 'quiet' | 'longPause' | 'close';

export interface Transition {
  readonly to: TurnState;
  readonly effect?: 'onset' | 'endpoint';
}

/** An input that a state does not list changes nothing. Any speech restarts the count, so pauses never add up. */
export const TRANSITIONS: Readonly<Record<TurnState, Partial<Record<TurnInput, Transition>>>> = {
  idle: {
    speech: { to: 'speaking', effect: 'onset' },
    close: { to: 'ended' },
  },
  speaking: {
    quiet: { to: 'pausing' },
    longPause: { to: 'idle', effect: 'endpoint' },
    close: { to: 'ended' },
  },
  pausing: {
    speech: { to: 'speaking' },
    longPause: { to: 'idle', effect: 'endpoint' },
    close: { to: 'ended' },
  },
  ended: {},
};
