#!/usr/bin/env bash
# Lists the COUNT pairs of images that have the most matches. Options go to gpudist featmatch.
set -euo pipefail
usage="usage: best-pairs.sh COLLECTION COUNT [OPTION...]"
collection=${1:?$usage} count=${2:?$usage}

# A name may hold a quoted comma, so the three numbers are cut from the right. The matches of a pair
# follow each other, and uniq counts them as they come. head would end sort with SIGPIPE.
gpudist featmatch -q --in "$collection" "${@:3}" |
  sed -E '1d; s/(,[^,]*){3}$//' |
  uniq -c |
  sort -s -k1,1nr |
  sed -E -n -e '1i matches,image_a,image_b' -e "1,${count}s/^ *([0-9]+) /\\1,/p"
