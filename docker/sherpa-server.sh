#!/bin/sh
# Usage: sherpa-server [--offline] MODEL_FOLDER [FLAG]...
# Starts a stock C++ server, with the flags that suit a Belay gateway. A later flag wins.
set -eu
runtime=streaming
wanted="a streaming transducer"
if [ "${1:-}" = --offline ]; then
  runtime=offline
  wanted="a Whisper model or an offline transducer"
  shift
fi
folder=${1:?give the folder of $wanted}
shift

# sherpa-onnx's Whisper folders put the model's size before each name, as in base-encoder.onnx.
first() {
  for file in "$@"; do
    if [ -f "$file" ]; then echo "$file"; return; fi
  done
  return 1
}
part() {
  first "$folder/$1.int8.onnx" "$folder/$1.onnx" "$folder/"*"$1"*.int8.onnx "$folder/"*"$1"*.onnx && return
  echo "sherpa-server: $folder has no $1*.onnx: give the folder of $wanted" >&2
  return 1
}
encoder=$(part encoder)
decoder=$(part decoder)
tokens=$(first "$folder/"*tokens.txt || echo "$folder/tokens.txt")

if [ $runtime = offline ]; then
  if joiner=$(part joiner 2>/dev/null); then
    set -- --encoder="$encoder" --decoder="$decoder" --joiner="$joiner" "$@"
  else
    set -- --whisper-encoder="$encoder" --whisper-decoder="$decoder" "$@"
  fi
  # In a batch, a short job would wait for a long one.
  exec sherpa-onnx-offline-websocket-server \
    --tokens="$tokens" --num-work-threads=1 --max-batch-size=1 --log-file=/dev/null "$@"
fi

joiner=$(part joiner)
# The gateway finds endpoints and pads by itself. More workers than cores, or a slower loop, delay every Finalize.
exec sherpa-onnx-online-websocket-server \
  --encoder="$encoder" --decoder="$decoder" --joiner="$joiner" --tokens="$tokens" \
  --enable-endpoint=false --end-tail-padding=0 --loop-interval-ms=1 --num-work-threads=1 --max-batch-size=16 \
  --log-file=/dev/null "$@"
