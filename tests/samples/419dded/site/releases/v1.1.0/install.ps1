# For Windows PowerShell 5.1 and PowerShell 7, as a file or through iex.
# release: hello 1.1.0 https://github.com/acme/hello
#
# Installs the release named above, after checking it. Run with -Help for the options.
# Written by relkit. Start reading at Invoke-Main, at the end.
#
# The braces keep names out of the caller's session, and make a cut download run nothing.
try { & {
[CmdletBinding(PositionalBinding = $false)]
param(
  [string] $Dir,
  [string] $From = $env:HELLO_DOWNLOAD_URL,
  [string] $Version = $env:HELLO_VERSION,
  [string] $Channel = $env:HELLO_CHANNEL,
  [string] $Target = $env:HELLO_TARGET,
  [string] $Provenance = $env:HELLO_PROVENANCE,
  [switch] $NoModifyPath = ("$env:HELLO_NO_MODIFY_PATH" -notin '', '0', 'false'),
  [switch] $Update,
  [switch] $Uninstall,
  [switch] $Help,
  [Parameter(ValueFromRemainingArguments = $true)] $Unknown
)
Set-StrictMode -Off
$ErrorActionPreference = 'Stop'

# ---- This release

$Name = 'hello'
$Release = @{
  Version = '1.1.0'
  Description = 'Print a greeting'
  Repository = 'https://github.com/acme/hello'
  # Where any version's files are, and the mirrors to try next.
  Urls = @('http://127.0.0.1:24190/releases/v{version}')
  Channels = @('alpha', 'beta', 'latest')
  ChannelUrl = 'http://127.0.0.1:24190/channels/hello/{channel}'
}

# Who may sign: any one of these ECDSA P-256 keys, and this workflow on this ref.
$Trust = @{
  PublicKeys = @(
    @{
      Id = '83a1e7b1b1daef64'
      X = 'ed25b526180c78c3268382915364a8d885db737d2e6912f880417926a2d4d328'
      Y = '3c406d54f3e4c725ddead096eb35b0f409f1b1029685b6d9f5225ebc95a85069'
    }
  )
  Workflow = ''
  Ref = ''
  Issuer = ''
}

$Builds = @(
  @{
    Target = 'windows-x64'; Cpu = 'x64'
    Archive = 'hello-windows-x64.zip'; Format = 'zip'; Size = 651; Top = ''
    Digest = '4d6f8b2ae517803cd8f8c77893076cbee1a4ea7807c9788ad47929b6ff7f760d'
    Programs = @('hello.exe')
    Completions = @()
  }
)

# ---- Options

function Show-Help {
  Write-Host "Installs $Name $($Release.Version)$(if ($Release.Description) { ': ' + $Release.Description })

  -Dir DIR          Where the programs go                           HELLO_INSTALL_DIR
                    (default: %LOCALAPPDATA%\Programs\$Name)
  -From URL-or-DIR  Where the release's files are                   HELLO_DOWNLOAD_URL
  -Version V        Install another version                         HELLO_VERSION
  -Channel C        Install from a channel, and follow it           HELLO_CHANNEL
  -Target T         Install this build, whatever the machine is     HELLO_TARGET
  -Provenance MODE  Signature checks: auto, require or skip         HELLO_PROVENANCE
  -NoModifyPath     Leave PATH alone                                HELLO_NO_MODIFY_PATH
  -Update           Move to the channel's release; never goes down
  -Uninstall        Remove what was installed

Channels: $($Release.Channels -join ', ')
Targets:  $($Builds.Target -join ', ')
HELLO_TRUSTED_ROOT names a Sigstore trusted root, to check provenance offline.
HELLO_TIMEOUT is the seconds that a download may stall (default: 15).

Examples:
  .\install.ps1 -Dir C:\Tools -Provenance require
  $Name-update
  $Name-update -Uninstall"
}

function Read-Options {
  $isKeptCopy = [IO.Path]::GetFileName($Self.File) -eq $KeptCopy
  $options = @{
    Update = $Update -or $isKeptCopy
    Dir = Select-First $Dir $(if ($isKeptCopy) { [IO.Path]::GetDirectoryName($Self.File) }) $env:HELLO_INSTALL_DIR
    From = $From
    Version = $Version -creplace '^v'
    Channel = $Channel
    Target = $Target
    Provenance = $Provenance
    NoModifyPath = [bool] $NoModifyPath
    TrustedRoot = Get-FullPath $env:HELLO_TRUSTED_ROOT
    Timeout = Select-First $env:HELLO_TIMEOUT '15'
  }
  if ($null -ne $Unknown) { Stop-Misuse "unknown option $($Unknown[0])" }
  if ($Version -and $options.Version -cnotmatch "^$VersionPattern\z") {
    Stop-Misuse "'$Version' is not a version, such as $($Release.Version)"
  }
  if ($Channel -and $Channel -cnotin $Release.Channels) {
    Stop-Misuse "there is no channel '$Channel', only $($Release.Channels -join ', ')"
  }
  if ($Provenance -notin '', 'auto', 'require', 'skip') { Stop-Misuse '-Provenance takes auto, require or skip' }
  if ($options.Timeout -notmatch '^[1-9][0-9]{0,5}$') { Stop-Misuse 'HELLO_TIMEOUT takes a number of seconds' }
  if ($options.TrustedRoot -and -not [IO.File]::Exists($options.TrustedRoot)) {
    Stop-Misuse "HELLO_TRUSTED_ROOT: there is no file $($options.TrustedRoot)"
  }
  if ($From -match '://[^/]*@') { Stop-Misuse '-From cannot hold a user name or password' }
  if ($From.Contains('://')) {
    if (-not (Test-Secure $From)) { Stop-Misuse "-From takes an HTTPS address or a folder, not $From" }
  } elseif ($From) {
    $options.From = Get-FullPath $From
    if (-not [IO.Directory]::Exists($options.From)) { Stop-Misuse "-From: there is no folder $From" }
  }
  $options
}

# ---- Messages, paths and versions

$VersionPattern = '[0-9]+(\.[0-9]+)*([.-]?(dev|alpha|beta|rc|a|b)\.?[0-9]*)?'

function Write-Problem($message) { [Console]::Error.WriteLine($message) }
function Stop-Misuse($message) { throw [ArgumentException] "$message (see -Help)" }
function Select-First { $args | Where-Object { $_ } | Select-Object -First 1 }
function Format-Quoted($text) { "'" + ($text -replace '[''\u2018-\u201b]', '$0$0') + "'" }
function Get-OwnUrl($version) { $Release.Urls[0].Replace('{version}', $version) }
function Find-Program($program) {
  (Get-Command $program -CommandType Application -ErrorAction Ignore | Select-Object -First 1).Path
}

# From PowerShell's current folder, which is not the process's, and with no wildcards.
function Get-FullPath($path) {
  if (-not $path) { return }
  [IO.Path]::GetFullPath($ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($path))
}

# Pads a version so that text order is version order.
function ConvertTo-Sortable($version) {
  $null = $version -match '^([0-9.]*[0-9])[.-]?([a-z]*)\.?([0-9]*)$'
  $phase = @{ dev = '0'; a = '1'; alpha = '1'; b = '2'; beta = '2'; rc = '3'; '' = '4' }[$Matches[2]]
  $parts = ($Matches[1].Split('.') + @('0') * 8)[0..7] + $phase + $Matches[3]
  -join ($parts | ForEach-Object { $_.PadLeft(18, '0') })
}

function Test-Older($one, $other) {
  [string]::CompareOrdinal((ConvertTo-Sortable $one), (ConvertTo-Sortable $other)) -lt 0
}

# Windows PowerShell would take a line on stderr for a failure, and a CI step a left-over exit code.
function Invoke-Program($program, $arguments) {
  $ErrorActionPreference = 'Continue'
  $global:LASTEXITCODE = -1
  $lines = & $program @arguments 2>&1 | ForEach-Object { "$_" }
  @{ Passed = $global:LASTEXITCODE -eq 0; Lines = @($lines) }
  $global:LASTEXITCODE = 0
}

# ---- Which build fits this machine

function Test-Windows { [Environment]::OSVersion.Platform -eq 'Win32NT' }

# The CPUs whose programs run here, the best first.
function Get-Cpus {
  # An emulated PowerShell's variables name the emulated CPU; the registry names the real one.
  $key = 'HKEY_LOCAL_MACHINE\SYSTEM\CurrentControlSet\Control\Session Manager\Environment'
  $real = if (Test-Windows) { [Microsoft.Win32.Registry]::GetValue($key, 'PROCESSOR_ARCHITECTURE', $null) }
  $runsX64 = -not (Test-Windows) -or [Environment]::OSVersion.Version.Build -ge 22000
  switch (Select-First $real $env:PROCESSOR_ARCHITEW6432 $env:PROCESSOR_ARCHITECTURE) {
    'ARM64' { 'arm64'; if ($runsX64) { 'x64' }; 'x86' }
    'AMD64' { 'x64'; 'x86' }
    'x86' { 'x86' }
  }
}

function Select-Build {
  $targets = $Builds.Target -join ', '
  if ($Run.Target) {
    foreach ($build in $Builds) { if ($build.Target -eq $Run.Target) { return $build } }
    Stop-Misuse "this installer has no build '$($Run.Target)', only $targets"
  }
  $cpus = @(Get-Cpus)
  if (-not $cpus) { throw "this installer is for Windows ($targets); on other systems, use install.sh" }
  foreach ($cpu in $cpus) {
    foreach ($build in $Builds) { if ($build.Cpu -eq $cpu) { return $build } }
  }
  throw "$Name $($Release.Version) has no build for windows $($cpus[0]).`nThere are builds for $targets; -Target picks one."
}

# ---- Downloads

$SmallFile = 4MB

# HTTPS, or HTTP that never leaves this machine.
function Test-Secure([string] $url) {
  $url -match '^https://.|^http://(localhost|127(\.[0-9]{1,3}){3}|\[::1\])(:[0-9]+)?(/|$)'
}

# Runs the step with each source in turn, until one serves good files.
function Invoke-FromAny($sources, $step) {
  $problem = $null
  foreach ($source in $sources) {
    if ($problem) { Write-Problem "error: $problem" }
    try { return & $step $source } catch { $problem = $_.Exception.Message }
  }
  throw "$problem`nerror: nothing was installed"
}

# Copies a file of the source to the work folder, and returns its path there.
function Get-File($source, $file, $limit) {
  $path = [IO.Path]::Combine($Run.Work, $file)
  $address = "$($source.TrimEnd('/'))/$file"
  foreach ($attempt in 1..3) {
    try {
      if ($source.Contains('://')) { Save-Download $address $path $limit }
      else { Save-Stream ([IO.File]::OpenRead($address)) $path $limit }
      return $path
    } catch {
      $cause = $_.Exception.GetBaseException()
      if ($attempt -eq 3 -or $cause -is [IO.InvalidDataException] -or -not $source.Contains('://')) {
        throw "cannot get ${address}: $($cause.Message)"
      }
    }
    Start-Sleep -Seconds 1
  }
}

# What another try would not change.
function Stop-Download($message) { throw [IO.InvalidDataException] $message }

function Wait-Answer($task) {
  if (-not $task.Wait(1000 * $Run.Timeout)) { throw "no answer for $($Run.Timeout) seconds" }
  $task.Result
}

# Follows redirects itself, so as to judge each one.
function Save-Download([uri] $address, $path, $limit) {
  foreach ($hop in 1..10) {
    $client = New-Client $address
    try {
      $reply = Wait-Answer $client.GetAsync($address, [Net.Http.HttpCompletionOption]::ResponseHeadersRead)
      $code = [int] $reply.StatusCode
      if ($code -eq 200) {
        Save-Stream (Wait-Answer $reply.Content.ReadAsStreamAsync()) $path $limit
        if ([IO.FileInfo]::new($path).Length -lt $reply.Content.Headers.ContentLength) { throw 'the download broke off' }
        return
      }
      if ($code -in 408, 429 -or $code -ge 500) { throw "HTTP $code" }
      if ($code -notin 301, 302, 303, 307, 308 -or -not $reply.Headers.Location) { Stop-Download "HTTP $code" }
      $next = [uri]::new($address, $reply.Headers.Location)
      if (-not (Test-Secure $next.AbsoluteUri) -or $next.Scheme -notin 'https', $address.Scheme) {
        Stop-Download 'it redirects to plain HTTP'
      }
      $address = $next
    } finally { $client.Dispose() }
  }
  Stop-Download 'too many redirects'
}

function Save-Stream($stream, $path, $limit) {
  $buffer = [byte[]]::new(1MB)
  $output = [IO.File]::Create($path)
  try {
    while ($true) {
      try { $count = Wait-Answer $stream.ReadAsync($buffer, 0, $buffer.Length) }
      catch { throw "the download broke off ($($_.Exception.GetBaseException().Message))" }
      if (-not $count) { return }
      if ($output.Length + $count -gt $limit) { Stop-Download "it is larger than $limit bytes" }
      $output.Write($buffer, 0, $count)
    }
  } finally { $stream.Dispose(); $output.Dispose() }
}

# Windows PowerShell reads no proxy variables, and may have TLS 1.2 turned off.
function New-Client([uri] $address) {
  if ($PSVersionTable.PSVersion.Major -lt 6) { Add-Type -AssemblyName System.Net.Http }
  if ([int] [Net.ServicePointManager]::SecurityProtocol) {
    [Net.ServicePointManager]::SecurityProtocol = [Net.ServicePointManager]::SecurityProtocol -bor [Net.SecurityProtocolType]::Tls12
  }
  $handler = [Net.Http.HttpClientHandler]::new()
  $handler.AllowAutoRedirect = $false
  $proxy = if ($address.Scheme -eq 'https') { Select-First $env:https_proxy $env:HTTPS_PROXY } else { $env:http_proxy }
  foreach ($suffix in "$(Select-First $env:no_proxy $env:NO_PROXY)".Split(',')) {
    if (".$($address.Host)" -like "*.$($suffix.Trim(' .'))") { $handler.UseProxy = $false }
  }
  if ($proxy -and $handler.UseProxy) {
    $proxy = [uri] ($proxy -replace '^(?!\w+://)', 'http://')
    $handler.Proxy = [Net.WebProxy]::new("$($proxy.Scheme)://$($proxy.Authority)")
    $user, $password = $proxy.UserInfo -split ':', 2 | ForEach-Object { [uri]::UnescapeDataString($_) }
    if ($user) { $handler.Proxy.Credentials = [Net.NetworkCredential]::new($user, "$password") }
  }
  [Net.Http.HttpClient]::new($handler)
}

# ---- Checks

function Write-Check($check, $result) { Write-Host ('  {0,-11} {1}' -f $check, $result) }
function ConvertTo-Hex($bytes) { -join ($bytes | ForEach-Object { $_.ToString('x2') }) }
function ConvertFrom-Hex($hex) { , [byte[]] ([regex]::Matches($hex, '..') | ForEach-Object { [Convert]::ToByte($_.Value, 16) }) }

function Get-Sha256($path) {
  $stream = [IO.File]::OpenRead($path)
  try { ConvertTo-Hex ([Security.Cryptography.SHA256]::Create().ComputeHash($stream)) } finally { $stream.Dispose() }
}

# SHA256SUMS must give this file exactly one digest, and this one.
function Assert-Listed($source, $sums, $file, $digest) {
  $lines = [regex]::Matches([IO.File]::ReadAllText($sums), "(?m)^(\S+) [ *]$([regex]::Escape($file))\r?$")
  if ($lines.Count -eq 0) { throw "SHA256SUMS from $source does not list $file" }
  if ($lines.Count -gt 1) { throw "SHA256SUMS from $source lists $file twice" }
  if (-not $lines[0].Groups[1].Value.Equals($digest, 'OrdinalIgnoreCase')) {
    throw "checksum mismatch: SHA256SUMS from $source gives $file another digest"
  }
}

function Skip-Check($check, $reason) {
  if ($Run.Provenance -eq 'require') { throw "-Provenance require: cannot check the ${check}: $reason" }
  Write-Check $check "not checked: $reason"
}

# Confirm-Signature and Confirm-Provenance throw when a check fails, and return true when one passes.
function Confirm-Signature($source, $sums) {
  if (-not $Trust.PublicKeys) { return Write-Check signature 'not checked: this project does not sign with a key' }
  if (-not ('Security.Cryptography.ECParameters' -as [type])) { return Skip-Check signature 'it takes .NET 4.7 or later' }
  $signature = Get-File $source SHA256SUMS.sig $SmallFile
  foreach ($key in $Trust.PublicKeys) {
    if (Test-SignedBy $key $signature $sums) { return $true }
  }
  # While a project changes keys, each further key has a file of its own.
  foreach ($key in $Trust.PublicKeys) {
    try { $signature = Get-File $source "SHA256SUMS.$($key.Id).sig" $SmallFile } catch { continue }
    if (Test-SignedBy $key $signature $sums) { return $true }
  }
  throw "the signature of SHA256SUMS from $source is not by a key that this installer trusts"
}

function Test-SignedBy($key, $signature, $sums) {
  $pair = ConvertFrom-Der ([IO.File]::ReadAllBytes($signature))
  if (-not $pair) { return $false }
  $point = New-Object Security.Cryptography.ECPoint
  $point.X = ConvertFrom-Hex $key.X
  $point.Y = ConvertFrom-Hex $key.Y
  $parameters = New-Object Security.Cryptography.ECParameters
  $parameters.Curve = [Security.Cryptography.ECCurve+NamedCurves]::nistP256
  $parameters.Q = $point
  $verifier = [Security.Cryptography.ECDsa]::Create($parameters)
  $sha256 = [Security.Cryptography.HashAlgorithmName]::SHA256
  if (-not $verifier.VerifyData([IO.File]::ReadAllBytes($sums), (ConvertFrom-Hex $pair), $sha256)) { return $false }
  Write-Check signature "verified with key $($key.Id)"
  $true
}

# A DER signature is 30 LENGTH 02 LENGTH R 02 LENGTH S; .NET wants R and S alone, of 32 bytes each.
function ConvertFrom-Der($der) {
  if ($der.Length -notin 8..72 -or $der[0] -ne 0x30 -or $der[1] -ne $der.Length - 2) { return }
  $at, $pair = 2, ''
  foreach ($half in 'R', 'S') {
    $end = $at + 2 + $der[$at + 1]
    if ($der[$at] -ne 2 -or $end -gt $der.Length) { return }
    $pair += (ConvertTo-Hex $der[($at + 2)..($end - 1)]).TrimStart('0').PadLeft(64, '0')
    $at = $end
  }
  if ($at -eq $der.Length -and $pair.Length -eq 128) { $pair }
}

function Confirm-Provenance { Write-Check provenance 'not checked: this project has no keyless provenance' }

# ---- Files and the receipt

$ReceiptFile = ".$Name-receipt.json"
# With a name of its own, or PowerShell would prefer it to the .cmd file and then refuse to run a script.
$KeptCopy = ".$Name-update.ps1"
# The goto ends the batch file at once, so that it may be replaced or removed while the script runs.
$Launcher = "@goto #end 2>NUL || title %COMSPEC% & powershell -NoProfile -ExecutionPolicy Bypass -File `"%~dp0$KeptCopy`" %*`r`n"

function Join-Dir($file) { [IO.Path]::GetFullPath([IO.Path]::Combine($Run.Dir, $file)) }

function Select-Folder {
  $updater = if ($Run.Update -or $Uninstall) { Find-Program "$Name-update" }
  $local = Select-First $env:LOCALAPPDATA ([Environment]::GetFolderPath('LocalApplicationData'))
  $folder = if ($Run.Dir) { $Run.Dir }
    elseif ($updater) { [IO.Path]::GetDirectoryName($updater) }
    elseif ($local) { [IO.Path]::Combine($local, 'Programs', $Name) }
    else { Stop-Misuse 'there is no home folder; choose a folder with -Dir' }
  (Get-FullPath $folder) -replace '(?<=[^:\\/])[\\/]+$'
}

function Read-Receipt {
  $path = Join-Dir $ReceiptFile
  if (-not [IO.File]::Exists($path)) { return }
  $receipt = try { [IO.File]::ReadAllText($path) | ConvertFrom-Json } catch { $null }
  if (-not $receipt.version) { throw "$path is damaged; delete it, and install again" }
  $receipt
}

# Notes each folder that it makes, the deepest first.
function New-Folder($folder) {
  if (-not $folder -or [IO.Directory]::Exists($folder)) { return }
  New-Folder ([IO.Path]::GetDirectoryName($folder))
  $null = [IO.Directory]::CreateDirectory($folder)
  $Run.Made = @($folder) + $Run.Made
}

function Remove-Empty($folders) {
  foreach ($folder in $folders) { try { [IO.Directory]::Delete($folder) } catch { continue } }
}

function New-WorkFolder($parent, $option) {
  Clear-Work $parent
  $Run.Work = [IO.Path]::Combine($parent, ".$Name-install.$PID.$([guid]::NewGuid().ToString('N'))")
  try { New-Folder $parent; $null = [IO.Directory]::CreateDirectory($Run.Work) }
  catch { throw "cannot write to $parent; choose another folder with $option" }
}

# Also clears away, from this folder, what killed runs and replaced programs left.
function Clear-Work($parent) {
  $others = if ([IO.Directory]::Exists($parent)) { [IO.Directory]::GetDirectories($parent, ".$Name-install.*") }
  $stale = $others | Where-Object {
    $_ -match '\.([0-9]{1,9})\.[0-9a-f]{32}$' -and -not (Get-Process -Id $Matches[1] -ErrorAction Ignore)
  }
  foreach ($folder in @($Run.Work) + $stale) { try { [IO.Directory]::Delete($folder, $true) } catch { continue } }
  Remove-Empty $Run.Made
  $Run.Work, $Run.Made = $null, @()
}

# Returns the folder that holds the programs.
function Expand-Build($build) {
  $archive, $folder = [IO.Path]::Combine($Run.Work, $build.Archive), [IO.Path]::Combine($Run.Work, 'files')
  $null = [IO.Directory]::CreateDirectory($folder)
  if ($build.Format -eq 'zip') {
    if ($PSVersionTable.PSVersion.Major -lt 6) { Add-Type -AssemblyName System.IO.Compression.FileSystem }
    [IO.Compression.ZipFile]::ExtractToDirectory($archive, $folder)
  } else {
    # Git's tar, which may come first on PATH, takes C: for a host.
    $tar = Select-First (Find-Program "$env:SystemRoot\System32\tar.exe") (Find-Program tar)
    if (-not $tar) { throw 'tar is not installed' }
    $result = Invoke-Program $tar @('-xzof', $archive, '-C', $folder)
    if (-not $result.Passed) { throw "$($result.Lines)" }
  }
  [IO.Path]::Combine($folder, $build.Top)
}

function Move-IntoPlace($staged, $path) {
  if (-not [IO.File]::Exists($path)) { return [IO.File]::Move($staged, $path) }
  try { [IO.File]::Replace($staged, $path, [NullString]::Value) } catch {
    # Windows lets a running program be renamed, but not replaced.
    [IO.File]::Move($path, "$staged.old")
    try { [IO.File]::Move($staged, $path) } catch { [IO.File]::Move("$staged.old", $path); throw }
  }
}

# Nothing is replaced until every file is in the work folder. The receipt comes last.
function Install-Files($build, $addsToPath) {
  try { $stage = Expand-Build $build }
  catch { throw "cannot unpack $($build.Archive) in $($Run.Dir): $($_.Exception.GetBaseException().Message)" }
  $moves = $build.Programs + $build.Completions + "$Name-update.cmd"
  $files = $moves + $KeptCopy
  [IO.File]::WriteAllText("$stage/$Name-update.cmd", $Launcher)
  $kept = Get-VersionOf (Join-Dir $KeptCopy)
  if (-not $kept -or -not (Test-Older $Release.Version $kept)) {
    [IO.File]::WriteAllText("$stage/$KeptCopy", $Self.Ast.Extent.StartScriptPosition.GetFullScript())
    $moves += $KeptCopy
  }
  foreach ($file in $moves) {
    if (-not [IO.File]::Exists("$stage/$file") -or [IO.Directory]::Exists((Join-Dir $file))) { throw "cannot write $(Join-Dir $file)" }
    New-Folder ([IO.Path]::GetDirectoryName((Join-Dir $file)))
  }
  $receipt = [ordered] @{
    schema = 1
    version = $Release.Version
    channel = "$(Select-First $Run.Channel $(if ($Run.Version -or $Run.Update) { $Run.Receipt.channel }))"
    target = "$($Run.Target)"
    require = $Run.Provenance -eq 'require'
    noModifyPath = $Run.NoModifyPath
    addedToPath = $addsToPath -or $Run.Receipt.addedToPath
    files = $files
    folders = @($Run.Made + $Run.Receipt.folders | Where-Object { $_ })
  }
  [IO.File]::WriteAllText("$stage/$ReceiptFile", (ConvertTo-Json $receipt))
  foreach ($file in $moves + $ReceiptFile) { Move-IntoPlace "$stage/$file" (Join-Dir $file) }
  foreach ($file in $Run.Receipt.files) { if ($file -notin $files) { Remove-File $file } }
}

function Remove-File($file) {
  try { if ([IO.File]::Exists((Join-Dir $file))) { [IO.File]::Delete((Join-Dir $file)) } }
  catch { throw "cannot remove $(Join-Dir $file); if it is running, close it and try again" }
}

function Uninstall-Release {
  foreach ($file in @($Run.Receipt.files)) { Remove-File $file }
  if ($Run.Receipt.addedToPath) { Set-UserPath (Remove-PathEntry (Get-UserPath) $Run.Dir) }
  Remove-File $ReceiptFile
  Clear-Work $Run.Dir
  Remove-Empty $Run.Receipt.folders
  Write-Host "Removed $Name $($Run.Receipt.version) from $($Run.Dir)"
}

# ---- PATH

function Test-PathEntry([string] $path, $folder, $separator = ';') {
  $entries = $path -split $separator | ForEach-Object { [Environment]::ExpandEnvironmentVariables($_).Trim('"').TrimEnd('\', '/') }
  $folder.TrimEnd('\', '/') -in $entries
}

function Add-PathEntry([string] $path, $folder) {
  if (Test-PathEntry $path $folder) { $path } elseif ($path) { "$folder;$path" } else { $folder }
}

function Remove-PathEntry([string] $path, $folder) { @($path.Split(';') | Where-Object { $_ -ne $folder }) -join ';' }

# Read and written unexpanded, so that entries such as %USERPROFILE%\bin stay as they are.
function Get-UserPath {
  [Microsoft.Win32.Registry]::CurrentUser.CreateSubKey('Environment').GetValue('Path', '', 'DoNotExpandEnvironmentNames')
}

function Set-UserPath([string] $path) {
  [Microsoft.Win32.Registry]::CurrentUser.CreateSubKey('Environment').SetValue('Path', $path, 'ExpandString')
  # Removing any variable, even one that is not there, makes .NET tell running programs to read them all again.
  [Environment]::SetEnvironmentVariable("$Name-installer", [NullString]::Value, 'User')
}

function Test-OnPath { Test-PathEntry $env:PATH $Run.Dir ([IO.Path]::PathSeparator) }

function Test-AddsToPath {
  (Test-Windows) -and -not ($Run.NoModifyPath -or $env:GITHUB_PATH -or $Run.Dir.Contains(';') -or
    (Test-PathEntry "$(Get-UserPath);$([Environment]::GetEnvironmentVariable('Path', 'Machine'))" $Run.Dir))
}

function Add-ToPath($build, $addsToPath) {
  if ($addsToPath) {
    Set-UserPath (Add-PathEntry (Get-UserPath) $Run.Dir)
    $env:PATH = Add-PathEntry $env:PATH $Run.Dir
    Write-Host 'Added it to your PATH; terminals that you open from now on will find it'
  } elseif ($env:GITHUB_PATH -and -not $Run.NoModifyPath) {
    if (-not [IO.File]::Exists($env:GITHUB_PATH) -or $Run.Dir -notin [IO.File]::ReadAllLines($env:GITHUB_PATH)) {
      [IO.File]::AppendAllText($env:GITHUB_PATH, "$($Run.Dir)`n")
    }
    Write-Host 'Added it to PATH for the next steps of this job'
  } elseif (-not (Test-OnPath)) {
    Write-Host "That folder is not on this terminal's PATH. Add it, or run & $(Format-Quoted (Join-Dir $build.Programs[0]))"
  }
  foreach ($program in $build.Programs) {
    $found = Find-Program $program
    if ($found -and $found -ne (Join-Dir $program)) { Write-Problem "warning: $found comes first on PATH, and shadows the new $program" }
  }
}

# ---- Other releases

# The version that an installer of this project names in its second line.
function Get-VersionOf($path) {
  $header = "\A.*\n# release: $([regex]::Escape($Name)) ($VersionPattern) $([regex]::Escape($Release.Repository))\r?\n"
  if ([IO.File]::Exists($path) -and [IO.File]::ReadAllText($path) -cmatch $header) { $Matches[1] }
}

function Get-Followed { Select-First $Run.Receipt.channel 'latest' }

function Test-Current($offered) {
  $Run.Update -and -not $Run.Version -and $offered -eq $Run.Receipt.version -and $Run.Channel -in '', (Get-Followed)
}

# Gets the installer that was asked for and, unless nothing will run it, proves that this project signed it.
function Get-Installer($source) {
  $installer = Get-File $source install.ps1 $SmallFile
  $offered = Get-VersionOf $installer
  if (-not $offered) { throw "install.ps1 from $source is not an installer of $Name ($($Release.Repository))" }
  if ($Run.Version -notin '', $offered) { throw "install.ps1 from $source is for version $offered, not $($Run.Version)" }
  if ($offered -eq $Release.Version -or (Test-Current $offered)) { return $installer }
  Write-Host "Checking the installer of $Name $offered"
  $sums = Get-File $source SHA256SUMS $SmallFile
  $passed = Confirm-Signature $source $sums
  if ($Run.Provenance -ne 'skip' -or -not $passed) { $passed = (Confirm-Provenance $source $sums $offered) -or $passed }
  if (-not $passed) {
    throw ("nothing on this machine can check the installer of $Name $offered, so it was not run.`n" +
      "Install a verifier named above, or trust the download and run:`n" +
      "  `$env:HELLO_INSTALL_DIR = $(Format-Quoted $Run.Dir); irm $(Get-OwnUrl $offered)/install.ps1 | iex")
  }
  Assert-Listed $source $sums install.ps1 (Get-Sha256 $installer)
  $installer
}

# Returns true if the release asked for is this script's own, which is then still to be installed.
function Invoke-HandOver {
  $sources = if ($Run.From -and ($Run.Version -or -not $Run.Channel)) { $Run.From }
    elseif ($Run.Version) { $Release.Urls.Replace('{version}', $Run.Version) }
    else { $Release.ChannelUrl.Replace('{channel}', (Select-First $Run.Channel (Get-Followed))) }
  New-WorkFolder ([IO.Path]::GetTempPath()) TEMP
  $installer = Invoke-FromAny $sources Get-Installer
  $offered, $installed = (Get-VersionOf $installer), $Run.Receipt.version
  if (Test-Current $offered) { return Write-Host "$Name $installed is up to date" }
  # Nobody signs a channel's pointer, so only the user may choose an older release.
  if ($Run.Update -and -not $Run.Version -and (Test-Older $offered $installed)) {
    throw ("the channel went back: it offers $Name $offered, which is older than the installed $installed.`n" +
      "To accept that, run: & $(Format-Quoted (Join-Dir "$Name-update.cmd")) -Version $offered" +
      $(if ($Run.Channel) { " -Channel $($Run.Channel)" }) + $(if ($Run.From) { " -From $(Format-Quoted $Run.From)" }))
  }
  if ($offered -eq $Release.Version) { return $true }
  $options = @{
    Dir = $Run.Dir; From = $Run.From; Version = $offered; Channel = $Run.Channel
    Target = $Run.Target; Provenance = $Run.Provenance
  }
  $script = [scriptblock]::Create([IO.File]::ReadAllText($installer))
  # A switch with a value would not survive the script's @args.
  $null = if ($Run.NoModifyPath) { & $script @options -NoModifyPath } else { & $script @options }
}

# ---- This release's installation

function Get-Release($source, $build) {
  $sums = Get-File $source SHA256SUMS $SmallFile
  Assert-Listed $source $sums $build.Archive $build.Digest
  if ((Get-Sha256 (Get-File $source $build.Archive $build.Size)) -ne $build.Digest) {
    throw "checksum mismatch: $($build.Archive) from $source is not the file that was released"
  }
  Write-Check checksum 'verified against this installer and SHA256SUMS'
  if ($Run.Provenance -eq 'skip') {
    Skip-Check signature 'you chose to skip it'
    Skip-Check provenance 'you chose to skip it'
  } else {
    $null = Confirm-Signature $source $sums
    $null = Confirm-Provenance $source $sums $Release.Version
  }
}

function Install-Release {
  $build = Select-Build
  Write-Host "Installing $Name $($Release.Version) for $($build.Target)"
  New-WorkFolder $Run.Dir '-Dir'
  $sources = if ($Run.From) { $Run.From } else { $Release.Urls.Replace('{version}', $Release.Version) }
  Invoke-FromAny $sources { param($source) Get-Release $source $build }
  $addsToPath = Test-AddsToPath
  Install-Files $build $addsToPath
  Write-Host "Installed $($build.Programs -join ', ') in $($Run.Dir)"
  Add-ToPath $build $addsToPath
  foreach ($file in $build.Completions) {
    Write-Host "For tab completion, add this to your profile: . $(Format-Quoted (Join-Dir $file))"
  }
}

function Invoke-Main {
  if ($Help) { return Show-Help }
  # The options, and what this run has found and made. Every function reads it.
  $Run = (Read-Options) + @{ Made = @() }
  $Run.Dir = Select-Folder
  $Run.Receipt = Read-Receipt
  if (($Run.Update -or $Uninstall) -and -not $Run.Receipt) {
    throw "this installer has not installed $Name in $($Run.Dir); name its folder with -Dir"
  }
  if ($Uninstall) { return Uninstall-Release }

  if ($Run.Update) {
    $Run.Target = Select-First $Run.Target $Run.Receipt.target
    $Run.Provenance = Select-First $Run.Provenance $(if ($Run.Receipt.require) { 'require' })
    $Run.NoModifyPath = $Run.NoModifyPath -or $Run.Receipt.noModifyPath
  }
  try {
    $isOwn = $Run.Version -eq $Release.Version -or -not ($Run.Version -or $Run.Channel -or $Run.Update)
    if ($isOwn -or (Invoke-HandOver)) { Install-Release }
  } finally { Clear-Work }
}

if ($ExecutionContext.SessionState.LanguageMode -ne 'FullLanguage') {
  throw ("PowerShell is in constrained language mode, where this script cannot check a download. " +
    "Get the archive and SHA256SUMS from $(Get-OwnUrl $Release.Version), compare the archive's line " +
    'with what Get-FileHash prints, and unpack it into a folder on PATH.')
}
$Self = $MyInvocation.MyCommand.ScriptBlock
try {
  Invoke-Main
} catch {
  # Under iex, exit would close the window.
  if (-not $Self.File) { throw $_.Exception }
  [Console]::Error.WriteLine("error: $($_.Exception.Message)")
  if ($_.Exception -is [ArgumentException]) { exit 2 }
  exit 1
}
} @args } catch { throw }
