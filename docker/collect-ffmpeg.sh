#!/bin/sh
# Usage: collect-ffmpeg FOLDER
# Installs Debian's ffmpeg, and copies into FOLDER its two programs and the libraries they link that this image lacked.
# The package also brings graphics drivers, LLVM and fonts, which decoding audio never loads.
# shellcheck disable=SC2086
set -eu
out=${1:?give the folder to fill}
ldconfig -p | awk '{ print $1 }' > /tmp/present
apt-get update
apt-get install -y --no-install-recommends ffmpeg

programs="/usr/bin/ffmpeg /usr/bin/ffprobe"
libraries=$(ldd $programs | awk 'NR == FNR { present[$1]; next } $2 == "=>" && !($1 in present) { print $3 }' /tmp/present - | sort -u)
mkdir -p "$out/usr/local/bin" "$out/usr/lib" "$out/var/lib/dpkg/status.d"
cp $programs "$out/usr/local/bin"
# The loader searches /usr/lib by file name. Its cache would miss libsndio, which is linked under another than its own.
cp -L $libraries "$out/usr/lib"

# Each package's licence goes along, and its record, where vulnerability scanners look for it.
realpath $programs $libraries | sed 's#^/usr#*#' | xargs dpkg -S | cut -d: -f1 | sort -u | while read -r package; do
  dpkg -s "$package" > "$out/var/lib/dpkg/status.d/$package"
  install -D -m 644 "/usr/share/doc/$package/copyright" "$out/usr/share/doc/$package/copyright"
done
