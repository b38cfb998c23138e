# shellcheck shell=bash
# Completion for h5cctl. Commands and options come from its --help, so they are never out of date.

_h5cctl_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_h5cctl_options() {
    "$@" --help 2>/dev/null | sed -nE 's/^ {2,6}(-., )?(--[a-z-]+).*/\2/p'
}

_h5cctl() {
    local program=${1/#\~\//$HOME/} word=$2 previous=$3 command='' command_at=0 i
    COMPREPLY=()
    # Bash makes three words of --option=value.
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word != = ]] || word=
    for ((i = 1; i < COMP_CWORD; i++)); do
        if [[ ! $command && ${COMP_WORDS[i]} != [-=]* && ${COMP_WORDS[i - 1]} != = &&
            ${COMP_WORDS[i - 1]} != --socket ]]; then
            command=${COMP_WORDS[i]}
        elif [[ $command == run && ${COMP_WORDS[i]} == -- ]]; then
            command_at=$((i + 1))
            break
        fi
    done

    if ((command_at)) && declare -F _command_offset >/dev/null; then
        _command_offset "$command_at"
    elif ((command_at)); then
        ((COMP_CWORD > command_at)) || mapfile -t COMPREPLY < <(compgen -c -- "$word")
    elif [[ $command == files && $previous =~ ^(-s|--sort)$ ]]; then
        _h5cctl_offer "path memory hits age idle" "$word"
    elif [[ $previous == --socket ]]; then
        return 0
    elif [[ $command == run && $word == -* ]]; then
        local daemon=${H5C_DAEMON:-${program%h5cctl}h5cached}
        _h5cctl_offer "-- --vol $(_h5cctl_options "$daemon" | grep -vxE -e '--(socket|private)')" "$word"
    elif [[ $word == -* ]]; then
        _h5cctl_offer "$(_h5cctl_options "$program" ${command:+"$command"})" "$word"
    elif [[ ! $command ]]; then
        _h5cctl_offer "$("$program" --help | sed -nE 's/^  ([a-z]+)  .*/\1/p')" "$word"
    fi
}

# With nothing to offer, bash completes the names of files.
complete -o default -F _h5cctl h5cctl
