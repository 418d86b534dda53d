"""Speaks each [sentence, path] pair on standard input with the Piper voice that the argument names."""

import json
import sys
import wave

from piper import PiperVoice

voice = PiperVoice.load(sys.argv[1])
for sentence, path in json.load(sys.stdin):
    with wave.open(path, "wb") as file:
        voice.synthesize_wav(sentence, file)
