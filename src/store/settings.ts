export const DAY_MS = 86_400_000;
export const RENEW_EVERY_MS = 3000;
/** A gateway waits this long for an answer, and then takes the store to be down. */
export const ANSWER_WITHIN_MS = 1400;

/** What the store goes by, in memory or in Redis. The Lua script has the same object as its `settings`. */
export const SETTINGS = {
  /** A lease or a slot that is not renewed ends after this long (G6). */
  leaseMs: 12_000,
  /** A gateway that has not polled for this long is taken to have died or frozen. */
  silentMs: 2000,
  /** Its slots count towards the reserve sooner, since its callers are coming back, and a wrong guess overfills no backend. */
  orphanedMs: 1000,
  /** How long a superseded holder keeps its slots: time enough to hear of it and close its leg. */
  handoverMs: 1000,
  rateWindowMs: 60_000,
  /**
   * A resume decodes some audio again, and nothing shows that it is the same audio. So only this much of it is free:
   * enough for the open sentences of a few dropped connections, and never more than the session's own length.
   */
  freeReplayMs: 15_000,
  /** A long call may drop more often, so this part of its length is free as well. */
  freeReplayShare: 0.1,
  /** In Redis, a session's record has to outlast an outage, during which a gateway holds that session's usage. */
  recordMs: DAY_MS,
  /** How long a callback job outlasts a fleet with no gateway running. */
  callbackMs: 7 * DAY_MS,
  /** How long usage is kept. */
  retentionMs: 400 * DAY_MS,
  /** The most notices that a poll gives, and the most entries that a script goes through at once. */
  page: 1000,
};
