apiVersion: v2
name: belay
description: A multi-tenant, Deepgram-compatible streaming speech-to-text service on pooled sherpa-onnx servers
type: application
version: 0.3.0
appVersion: 0.3.0
# The preStop sleep action is on by default from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [speech-to-text, streaming, sherpa-onnx, deepgram]
