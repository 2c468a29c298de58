case :$PATH: in *:'/home/user/.local/bin':*) ;; *) export PATH='/home/user/.local/bin':"$PATH" ;; esac # added by the hello installer
