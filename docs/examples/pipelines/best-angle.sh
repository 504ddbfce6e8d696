#!/usr/bin/env bash
# Turns set b about the origin in steps of one degree, shifts it by TX and TY, and prints the angle
# at which it overlaps set a most. Options go to gpudist expdist.
set -euo pipefail
usage="usage: best-angle.sh PAIR TX TY [OPTION...]"
pair=${1:?$usage} tx=${2:?$usage} ty=${3:?$usage}
export LC_ALL=C # awk must write a half as 0.5 in any language

# Pose i turns by i degrees.
seq 0 359 |
  awk -v shift="$tx,$ty" '{ printf "%.17g,%s\n", $1 * atan2(0, -1) / 180, shift }' |
  gpudist expdist -q --in "$pair" --poses - "${@:4}" |
  awk -F, '
    NR == 2 || (NR > 2 && $2 + 0 > most) { most = $2 + 0; best = $1 "," $2 }
    END { if (NR > 1) print "degrees,cost\n" best }'
