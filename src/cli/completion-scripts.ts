// Each script only asks `spillway __complete`, so none goes stale. The words go to it as text, and are never evaluated.

// COMP_WORDS is also split at "=" and ":", so the words are read from the line itself.
const bash = `_spillway() {
  local line=\${COMP_LINE:0:COMP_POINT} words answer
  read -ra words <<< "$line"
  [[ $line == *' ' ]] && words+=('')
  COMPREPLY=()
  while IFS=$'\\t' read -r answer _; do
    case $answer in
      :0) compopt -o default ;;
      :*) ;;
      *) COMPREPLY+=("$answer") ;;
    esac
  done < <(spillway __complete "\${words[@]:1}" 2>/dev/null)
}
complete -F _spillway spillway`;

const zsh = `#compdef spillway
_spillway() {
  local -a answer candidates
  answer=("\${(@f)$(spillway __complete "\${(@Q)words[2,CURRENT]}" 2>/dev/null)}")
  compset -P 1 '--*='
  if [[ $answer[-1] == :0 ]]; then
    _files
  else
    candidates=(\${\${answer[1,-2]}/$'\\t'/:})
    _describe spillway candidates
  fi
}
# In a folder of $fpath, this file is itself the function's first call.
if [[ $funcstack[1] == _spillway ]]; then _spillway; else compdef _spillway spillway; fi`;

const fish = `function __spillway_complete
  set -l words (commandline -opc)
  set -l typed (commandline -ct)
  set -l answer (spillway __complete $words[2..] "$typed" 2>/dev/null)
  set -l flag (string match -r -- '^--[^=]+=' "$typed")
  if test "$answer[-1]" = :0
    set answer (__fish_complete_path (string replace -r -- '^--[^=]+=' '' "$typed")) :0
  end
  string join -- \\n "$flag"$answer[..-2]
end
complete -c spillway -e
complete -c spillway -f -a '(__spillway_complete)'`;

export const COMPLETION_SCRIPTS = { bash, zsh, fish };
export type Shell = keyof typeof COMPLETION_SCRIPTS;
