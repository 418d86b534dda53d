# The stock sherpa-onnx C++ servers, streaming and offline, which their makers publish on PyPI and not as an image.
#   docker build -f docker/sherpa.Dockerfile -t belay-sherpa .
ARG BASE_IMAGE=debian:trixie-slim

FROM ${BASE_IMAGE} AS wheel
ARG SHERPA_VERSION=2.0.1
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates python3-pip
RUN pip install --no-cache-dir --only-binary :all: --target /wheel "sherpa-onnx-bin==${SHERPA_VERSION}"

FROM ${BASE_IMAGE}
# As process 1 the server would ignore SIGTERM.
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/*
COPY --from=wheel /wheel/bin/sherpa-onnx-online-websocket-server /wheel/bin/sherpa-onnx-offline-websocket-server /usr/local/bin/
COPY --from=wheel /wheel/sherpa_onnx/lib/libonnxruntime.so /usr/local/lib/
COPY docker/sherpa-server.sh /usr/local/bin/sherpa-server
USER 1000:1000
RUN sherpa-onnx-online-websocket-server --help 2>&1 | grep -q -e --end-tail-padding \
 && sherpa-onnx-offline-websocket-server --help 2>&1 | grep -q -e --whisper-encoder
EXPOSE 6006
ENTRYPOINT ["tini", "--", "sherpa-server"]
