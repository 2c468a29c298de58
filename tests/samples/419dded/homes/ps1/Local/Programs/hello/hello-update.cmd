@goto #end 2>NUL || title %COMSPEC% & powershell -NoProfile -ExecutionPolicy Bypass -File "%~dp0.hello-update.ps1" %*
