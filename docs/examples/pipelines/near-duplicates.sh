#!/usr/bin/env bash
# Lists the rows of a matrix that lie within DISTANCE of another row. Options go to gpudist knn.
set -euo pipefail
usage="usage: near-duplicates.sh SOURCE DISTANCE [OPTION...]"
matrix=${1:?$usage} distance=${2:?$usage}
export LC_ALL=C # awk must read 0.5 as a half in any language

gpudist knn -q --in "$matrix" -k 1 --exclude-self "${@:3}" |
  awk -F, -v most="$distance" '
    NR == 1 { print "row,nearest,distance" }
    # Some awks take nan and inf for 0.
    NR > 1 && $4 !~ /nan|inf/ && $4 + 0 <= most + 0 { print $1 "," $3 "," $4 }'
