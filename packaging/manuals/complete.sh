# shellcheck shell=bash disable=SC2154
# _railmpi_words has the flags and subcommands of each command. _railmpi_values has, for a flag,
# the number of its values and the option by which compgen completes them.

_railmpi_complete() {
  local command=mpiexec current=${COMP_WORDS[COMP_CWORD]} word pending=0 option choices i
  [[ ${1##*/} == railmpi ]] && command=railmpi
  COMPREPLY=()
  for ((i = 1; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    if [[ $word == [=:] ]]; then
      # bash splits words at these, so what follows is part of a value.
      ((pending)) || pending=1 option=-W choices=
    elif ((pending)); then
      pending=$((pending - 1))
    elif [[ ${_railmpi_values["$command $word"]:-} ]]; then
      read -r pending option choices <<<"${_railmpi_values["$command $word"]}"
    elif [[ ${_railmpi_words["$command $word"]:-} ]]; then
      command+=" $word"
    elif [[ $word != -* ]]; then
      return # the program's own arguments
    fi
  done
  if ((pending)); then
    mapfile -t COMPREPLY < <(compgen "$option" "$choices" -- "${current#=}")
  elif [[ $current == -* || $command == railmpi* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "${_railmpi_words[$command]}" -- "$current")
  fi
}

complete -o default -F _railmpi_complete railmpi mpiexec mpirun mpiexec.railmpi mpirun.railmpi
