complete -W --help hello
