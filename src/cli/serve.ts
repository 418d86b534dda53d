import { serveAdmin } from '../edge/admin-server.js';
import { type Listener, serveSite } from '../edge/server.js';
import { Gateway } from '../gateway/gateway.js';
import type { GatewayOptions } from '../gateway/services.js';
import { SileroProcess } from '../voice/silero-process.js';

type ServeOptions = Omit<GatewayOptions, 'voiceModel'>;

export interface Serving {
  readonly gateway: Gateway;
  readonly listener: Listener;
  readonly adminPort: number;
  /** Resolves once a signal has come and the gateway has drained. The ports stay open until the process exits. */
  readonly stopped: Promise<void>;
}

/** Starts a gateway on its two ports. */
export async function serve(options: ServeOptions): Promise<Serving> {
  const { config, log } = options;
  const gateway = await Gateway.start({ ...options, voiceModel: await startVoiceModel(options) });
  const listener = serveSite(config.listen, gateway.sites.public);
  const adminPort = await serveAdmin(config.admin, gateway.sites.admin);

  const hurry = new AbortController();
  const stopped = new Promise((resolve) => {
    // A supervisor may repeat its SIGTERM, which must not cut calls short. A second Ctrl-C means just that.
    process.on('SIGTERM', resolve).once('SIGINT', () => {
      process.on('SIGINT', () => hurry.abort());
      resolve(undefined);
    });
  }).then(() => gateway.drain(hurry.signal));
  log.info({ host: config.listen.host, port: listener.port, adminPort }, 'listening');
  return { gateway, listener, adminPort, stopped };
}

async function startVoiceModel({ config, log }: ServeOptions): Promise<SileroProcess | null> {
  const name = config.session.voiceModel;
  if (name === undefined) return null;
  try {
    const { locateFile } = await import('../models/locate.js');
    const onLost = (): void => log.warn('the voice model stopped, so lines go by energy until it is back');
    return await SileroProcess.start(await locateFile('voice', name), onLost);
  } catch (error) {
    throw new Error(`session.voiceModel: ${(error as Error).message}`, { cause: error });
  }
}
