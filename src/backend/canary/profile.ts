import type { LegTiming } from '../../contract/leg.js';
import type { ModelIdentity } from '../../models/identity.js';
import type { OfflineAnnouncement } from '../../protocol/sherpa-offline.js';
import type { OfflineFlavour, StreamingFlavour } from '../wire/flavours.js';

/** What a canary has learnt about a backend. */
export type Profile = StreamingProfile | OfflineProfile;

interface CommonProfile {
  readonly capacity: number;
  /** An engine's announcement, as sent. A different one means that another server has taken its address. */
  readonly announcement: string | undefined;
  /** These two are undefined for a stock server, which does not say. */
  readonly model: ModelIdentity | undefined;
  readonly capitalsOnly: boolean | undefined;
}

export interface StreamingProfile extends CommonProfile {
  readonly runtime: 'streaming';
  readonly flavour: StreamingFlavour;
  readonly timing: LegTiming;
  /** Zeros after `Done` by the count of results. It can exceed `timing.serverPadding`, which has to be certain. */
  readonly countedPadding: number;
}

export interface OfflineProfile extends CommonProfile {
  readonly runtime: 'offline';
  readonly flavour: OfflineFlavour;
  readonly maxJobMs: number;
  readonly jobsAtOnce: number;
  /** Undefined when the server does not say. */
  readonly timed: OfflineAnnouncement['timed'];
  /** Undefined when the server does not say. */
  readonly languages: readonly string[] | undefined;
  readonly translates: boolean;
  readonly speakerModel?: string | undefined;
}
