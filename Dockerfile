# One image for every command: `docker run belay gateway --config ...`, `docker run belay engine --model ...`.
# uWebSockets.js needs glibc 2.38 on Node 22 and later, which rules out Alpine and bookworm.
ARG NODE_IMAGE=node:24-trixie-slim

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build

FROM ${NODE_IMAGE} AS dependencies
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
# Each uWebSockets.js package holds some 100 MB of binaries for other systems and other versions of Node.
RUN npm ci --omit=dev --ignore-scripts \
 && repack=node_modules/@trufflesuite \
 && if [ "$(node -p 'parseInt(process.versions.node)')" -ge 22 ]; then rm -rf $repack; \
    else rm -rf node_modules/uWebSockets.js $repack/*/dist $repack/*/docs $repack/*/node_modules; fi \
 && find node_modules -name 'uws_*.node' \
      ! -name "uws_linux_$(node -p '`${process.arch}_${process.versions.modules}`').node" -delete
# Types, source maps and OpenTelemetry's builds for bundlers are never loaded.
RUN find node_modules -type f \( -name '*.map' -o -name '*.d.ts' -o -name '*.d.[cm]ts' \) -delete \
 && rm -rf node_modules/@opentelemetry/*/build/esnext node_modules/@types

# ffmpeg decodes uploads. tini passes signals on to commands that do not handle them, and reaps orphans.
FROM ${NODE_IMAGE} AS programs
COPY docker/collect-ffmpeg.sh /
RUN /collect-ffmpeg.sh /collected \
 && apt-get install -y --no-install-recommends tini && cp /usr/bin/tini /collected/usr/local/bin/ \
 && cp -r /usr/share/doc/tini /collected/usr/share/doc/

# Silero and its licence, from its makers' package. This release has the very file that the catalogue pins.
FROM ${NODE_IMAGE} AS silero
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-pip
RUN pip download --no-deps --only-binary :all: --dest /wheel silero-vad==6.2.0 \
 && python3 -m zipfile --extract /wheel/*.whl /wheel \
 && install -D -m 644 -t /cache/belay/models/silero-vad /wheel/silero_vad/data/silero_vad.onnx /wheel/*.dist-info/licenses/LICENSE

FROM ${NODE_IMAGE} AS system
RUN rm -rf /usr/local/lib/node_modules /usr/local/include /opt/yarn* /usr/local/bin/npm /usr/local/bin/npx \
      /usr/local/bin/corepack /usr/local/bin/yarn* /usr/share/locale /usr/share/man

# From scratch, because files that a later layer deletes would still be in the image.
FROM scratch
COPY --from=system / /
COPY --from=programs /collected /
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
WORKDIR /app
COPY --from=silero --chown=1000:1000 /cache cache
COPY --from=dependencies /app/node_modules node_modules
COPY package.json LICENSE ./
COPY models/callsign models/callsign
COPY samples samples
COPY docker/startup-probe.mjs ./
COPY --from=build /app/dist dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/belay
ENV NODE_ENV=production XDG_CACHE_HOME=/app/cache
# A number, because Kubernetes cannot tell whether a name is root.
USER 1000:1000
# npm skips an optional dependency that it cannot fetch, so an install can succeed without either addon.
# The pull checks Silero against the catalogue.
RUN node --input-type=module \
      -e "import 'sherpa-onnx-node'; import { loadAddon } from './dist/edge/addon.js'; loadAddon();" \
 && belay model pull silero-vad \
 && ffmpeg -loglevel error -i samples/three-turns.wav -f null - && ffprobe -loglevel error samples/three-turns.wav
EXPOSE 8080 9090 6006
ENTRYPOINT ["tini", "--", "belay"]
CMD ["--help"]
