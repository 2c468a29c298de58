#!/bin/sh
# Usage: build.sh VERSION FOLDER. The program is a script, so that this needs no compiler.
set -eu
mkdir -p "$2"
sed "s/@VERSION@/$1/" hello.sh > "$2/hello"
