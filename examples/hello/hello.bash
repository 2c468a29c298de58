complete -W --version hello
