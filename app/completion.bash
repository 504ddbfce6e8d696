# shellcheck shell=bash
# Bash completion for gpudist. The program itself names the candidates, from its option definitions.

_gpudist() {
  local word words=()
  # Bash splits --device=cpu into three words.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == = ]] || words+=("$word")
  done
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" --complete "${words[@]}" "$2" 2>/dev/null)
}

complete -o default -F _gpudist gpudist
