#!/bin/sh
# A stand-in program that says which build it is.
mkdir -p "$(dirname "$1")"
printf '#!/bin/sh\necho "%s"\n' "$2" > "$1"
